/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * A probed instruction may be the head of a loop, whose further rounds are no calls. Each branch
 * back to it has a site that leaves a note, and the next hit on that stack finds the note and is
 * passed over.
 */
#pragma once

#include "kmod/slot/site.h"

/* Any context. A trap that runs no handler costs the trace's budget all the same. */
void charge_trap_to(const struct site *site);
/* Any context. regs are those before the instruction. */
void back_edge_reached(const struct site *site, const struct tc_instruction_settings *settings,
		       struct pt_regs *regs);
bool back_edge_was_taken(const struct site *site, u32 loop, struct pt_regs *regs);

/* Whether the handler of a site at one instruction has to run. */
static inline bool instruction_is_hit(const struct site *site,
				      const struct tc_instruction_settings *settings,
				      struct pt_regs *regs)
{
	return settings->role == TC_INSTRUCTION_PROBED &&
	       (likely(!settings->loop) || !back_edge_was_taken(site, settings->loop, regs));
}
