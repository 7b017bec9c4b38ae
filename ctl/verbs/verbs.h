/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The verbs. Each reports its own failures and returns the exit status. */
#pragma once

#include <stdbool.h>

/* A verb's command line, once main.c has checked it against the verb's row. */
struct invocation {
	char **operands; /* for a verb that takes stap's options: all the words, the verb first */
	int count;
	bool all, force, json, follow, with_variables, module;
	bool called_as_stap; /* or as staprun */
	const char *pid, *lines, *format, *weight;
};

int verb_attach(const struct invocation *call);
int verb_build(const struct invocation *call);
int verb_check(const struct invocation *call);
int verb_probes(const struct invocation *call);
int verb_detach(const struct invocation *call);
int verb_reload(const struct invocation *call);
int verb_release(const struct invocation *call);
int verb_list(const struct invocation *call);
int verb_status(const struct invocation *call);
int verb_dump(const struct invocation *call);
int verb_doctor(const struct invocation *call);
int verb_logs(const struct invocation *call);
int verb_objects(const struct invocation *call);

int reload_configuration(void);
/* logs.c: a blank line and a trace's last entries, if it has any since that real time. */
void print_recent_entries(const char *name, unsigned long long since_usec);
void print_dump_formats(void);
void print_version(void);
