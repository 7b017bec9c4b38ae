/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The command of -c: forked early so that target() is known, and held until the probes are armed.
 */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "base/error.h"
#include "base/vec.h"

struct command {
	char **words;	     /* ends with NULL */
	const char *path;    /* of the program to execute */
	const char *program; /* the one that the command names first, even under a shell; or NULL */
	const char *library_path; /* if it sets LD_LIBRARY_PATH for that program; or NULL */
};

/* Splits and expands the text as a shell would. Only what needs a shell is given to one. */
int command_parse(struct arena *arena, const char *text, struct command *ret, struct error *error);

/* The program's name as the text has it, after any assignments. */
const char *command_first_word(struct arena *arena, const char *text);

/* Zeroed, there is no target, and every function but target_fork() does nothing. */
struct target {
	pid_t pid;		    /* 0 once it has been waited for */
	volatile bool *is_released; /* shared with the child */
	bool has_ended;
	int status; /* as waitpid() gave it */
};

/* Once released, the child's first system call is the command's execve(). */
int target_fork(struct target *target, const struct command *command, struct error *error);
void target_release(struct target *target);
/* Never sleeps. */
bool target_has_ended(struct target *target);
/* Ends the command if it has outlived the trace. */
void target_dismiss(struct target *target);
