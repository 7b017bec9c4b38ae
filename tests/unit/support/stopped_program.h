/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Runs a fixture up to a site, as a debugger would, and evaluates fetch trees against it. */
#pragma once

#include <sys/user.h>

#include "translator/probes/variables/variables.h"

struct stopped_program {
	pid_t pid;
	u64 base; /* of the site's object */
	struct user_regs_struct registers;
	struct user_fpregs_struct vectors;
};

/* Stops at the first hit. The site may be in a library of the program's. */
void program_run_to(struct stopped_program *program, const char *path,
		    const struct probe_match *match);
/* From a function's first instruction to just after its return. */
void program_finish_call(struct stopped_program *program);
void program_kill(struct stopped_program *program);

s64 program_evaluate(const struct stopped_program *program, const struct fetch *fetch);
const char *program_format(const struct stopped_program *program, const struct probe_text *text,
			   struct arena *arena);
