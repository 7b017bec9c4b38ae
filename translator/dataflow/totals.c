// SPDX-License-Identifier: GPL-2.0-or-later
#include "translator/dataflow/totals.h"

#include "base/cleanup.h"
#include "translator/dataflow/globals.h"

enum { READ = 1, CLEARED = 2 };

struct search {
	struct global_uses uses;
	bool *is_derived; /* each global: a report puts totals in it */
	bool has_news, is_printed;
};

static bool is_output(const struct tc_insn *insn)
{
	return (insn->op == TC_OP_PRINT || insn->op == TC_OP_PRINT_HISTOGRAM ||
		insn->op == TC_OP_BUILTIN) &&
	       insn->result == TC_NONE;
}

/* A label that is only looked up is as true as it ever was. */
static bool reads_total(const struct search *s, u32 number)
{
	const struct tc_insn *insn = &s->uses.flow.image.insns[number];
	const struct global_use *global = global_use_of(&s->uses, number);

	if (!insn_reads_global(insn))
		return false;
	return s->is_derived[insn->index] || global->is_in_flight ||
	       global->writes & (WRITE_ACCUMULATES | WRITE_CLEARS) ||
	       (global->writes && insn->op != TC_OP_GET);
}

static bool note_derived(void *arg, u32 number, u32 operand)
{
	struct search *s = arg;
	const struct tc_insn *insn = &s->uses.flow.image.insns[number];

	if (insn_writes_global(insn) && insn->op != TC_OP_DELETE)
		s->has_news |= !MOVE_OUT(s->is_derived[insn->index], true);
	return true;
}

static void find_derived(struct search *s)
{
	struct dataflow *flow = &s->uses.flow;
	u32 count = flow->image.counts[TC_SECTION_INSNS];

	do {
		s->has_news = false;
		dataflow_begin(flow);
		for (u32 i = 0; i < count; i++)
			if (dataflow_is_called_by(flow, i, CALLED_BY_REPORT) && reads_total(s, i))
				dataflow_add(flow, i);
		dataflow_run(flow, note_derived, s);
	} while (s->has_news && dataflow_spend(flow, count));
}

static bool note_printed(void *arg, u32 insn, u32 operand)
{
	struct search *s = arg;

	s->is_printed |= is_output(&s->uses.flow.image.insns[insn]);
	return true;
}

/* An event's handler may count only to choose what it prints, so it has to show the value. */
static void study_events(struct search *s, u8 *totals)
{
	struct dataflow *flow = &s->uses.flow;

	for (u32 i = 0; i < flow->image.counts[TC_SECTION_INSNS]; i++) {
		if (!dataflow_is_called_by(flow, i, CALLED_BY_EVENT) || !reads_total(s, i) ||
		    (!(global_use_of(&s->uses, i)->writes & WRITE_ACCUMULATES) &&
		     flow->image.insns[i].op != TC_OP_FOREACH_GET))
			continue;
		s->is_printed = is_output(&flow->image.insns[i]);
		dataflow_follow(flow, i, note_printed, s);
		if (s->is_printed)
			totals[flow->function_of[i]] = TOTALS_SINCE_START;
	}
	dataflow_spread_to_callers(flow, totals);
}

static bool clears_all(const struct dataflow *flow, u32 number)
{
	const struct tc_insn *insn = &flow->image.insns[number];

	if (insn->op == TC_OP_SET)
		return insn->operand_count == 1 && !(dataflow_facts(flow, number, 0) & MAY_VARY);
	return insn->op == TC_OP_DELETE && !insn->operand_count;
}

/* A clearing or a call is certain unless it can be skipped after the function has printed. */
static void note_accesses(struct search *s, u32 function, bool is_certain, u8 *access, u8 *seen)
{
	struct dataflow *flow = &s->uses.flow;
	u32 first = flow->image.functions[function].first_insn, skips_until = 0;
	bool has_printed = false;

	seen[function] = true;
	for (u32 at = first; at < first + flow->image.functions[function].insn_count; at++) {
		const struct tc_insn *insn = &flow->image.insns[at];
		bool is_reached = is_certain && at >= skips_until;

		if (!dataflow_spend(flow, 1))
			return;
		if (reads_total(s, at))
			access[insn->index] |= READ;
		if (is_reached && clears_all(flow, at))
			access[insn->index] |= CLEARED;
		/* Deep recursion counts as much work, which keeps it off the stack. */
		if (insn->op == TC_OP_CALL && !seen[insn->index] && dataflow_spend(flow, 2048))
			note_accesses(s, insn->index, is_reached, access, seen);
		has_printed |= is_output(insn) || insn->op == TC_OP_CALL;
		if (has_printed)
			skips_until = max_t(u32, skips_until,
					    insn->op == TC_OP_RETURN ? U32_MAX :
								       dataflow_target(flow, at));
	}
}

static enum totals study_report(struct search *s, u32 handler)
{
	const u32 *counts = s->uses.flow.image.counts;
	AUTO(freep) char *access = xzalloc(counts[TC_SECTION_GLOBALS]);
	AUTO(freep) char *seen = xzalloc(counts[TC_SECTION_FUNCTIONS]);
	enum totals totals = TOTALS_NONE;

	note_accesses(s, handler, true, (u8 *)access, (u8 *)seen);
	for (u32 i = 0; i < counts[TC_SECTION_GLOBALS]; i++) {
		if (access[i] == READ)
			return TOTALS_SINCE_START;
		if (access[i] & READ)
			totals = TOTALS_SINCE_LAST;
	}
	return totals;
}

u8 *bundle_find_totals(const struct bundle *bundle)
{
	struct search s = {};
	struct dataflow *flow = &s.uses.flow;
	u8 *totals = NULL;

	if (global_uses_init(&s.uses, bundle)) {
		const u32 *counts = flow->image.counts;

		totals = xzalloc(counts[TC_SECTION_FUNCTIONS] + 1);
		s.is_derived = arena_alloc(&flow->arena, counts[TC_SECTION_GLOBALS]);
		if (s.uses.is_exact) {
			find_derived(&s);
			study_events(&s, totals);
		}
		for (u32 i = 0; i < counts[TC_SECTION_FUNCTIONS]; i++)
			if (flow->image.functions[i].flags && flow->callers[i] & CALLED_BY_REPORT &&
			    dataflow_spend(flow, counts[TC_SECTION_GLOBALS]))
				totals[i] = study_report(&s, i);
		if (!dataflow_spend(flow, 0))
			memset(totals, TOTALS_SINCE_START, counts[TC_SECTION_FUNCTIONS]);
	}
	global_uses_release(&s.uses);
	return totals;
}
