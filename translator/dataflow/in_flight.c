// SPDX-License-Identifier: GPL-2.0-or-later
#include "translator/dataflow/in_flight.h"

#include "base/cleanup.h"
#include "base/table.h"
#include "runtime/image/builtins.h"
#include "translator/dataflow/globals.h"

struct marker {
	struct global_uses uses;
	struct tc_insn *insns; /* the copy's */
	bool *is_expected;     /* each global: some read counts on finding it */
	bool follows_branches;
	bool *is_decided; /* each instruction: whether it runs depends on such a read */
	VEC(u32) decided;
};

static u32 insn_count(const struct marker *m)
{
	return m->uses.flow.image.counts[TC_SECTION_INSNS];
}

static bool names_in_flight(const struct marker *m, u32 insn)
{
	return global_use_of(&m->uses, insn) && global_use_of(&m->uses, insn)->is_in_flight;
}

/*
 * A script that tests what it reads copes with its absence, and for counters and flags absence is
 * a value. A report is worth more than a missing label, so there only differences count.
 */
static bool expects_element(const struct marker *m, u32 insn)
{
	const struct global_use *global = global_use_of(&m->uses, insn);
	u32 kind = m->uses.kinds[insn];

	if (m->uses.flow.image.insns[insn].op != TC_OP_GET || !global->is_in_flight ||
	    !(global->writes & (WRITE_VALUE | WRITE_ONCE_ONLY)) || kind & READ_TESTED)
		return false;
	return kind &
	       (dataflow_is_called_by(&m->uses.flow, insn, CALLED_BY_EVENT) ? READ_USED :
									      READ_SUBTRACTED);
}

static bool has_effect(const struct tc_insn *insn)
{
	if (insn->op == TC_OP_BUILTIN)
		return insn->result == TC_NONE && !(tc_builtin_info(insn->index)->flags & TC_PURE);
	if (insn->op == TC_OP_PRINT || insn->op == TC_OP_PRINT_HISTOGRAM)
		return insn->result == TC_NONE;
	return insn_writes_global(insn);
}

/* `if (now - last > 1000) last = now` has to assign, or it would never find anything again. */
static bool renews_state(const struct marker *m, u32 number)
{
	const struct tc_insn *insn = &m->uses.flow.image.insns[number];

	return names_in_flight(m, number) &&
	       (insn->op == TC_OP_DELETE || (insn->op == TC_OP_SET && m->is_expected[insn->index]));
}

static void mark_effect(struct marker *m, u32 insn)
{
	if (has_effect(&m->uses.flow.image.insns[insn]) &&
	    !(m->follows_branches && renews_state(m, insn)))
		m->insns[insn].mode |= TC_NEEDS_PAIRING;
}

static void add_decided(struct marker *m, u32 first, u32 end)
{
	for (u32 at = first; at < end && dataflow_spend(&m->uses.flow, 1); at++)
		if (!MOVE_OUT(m->is_decided[at], true))
			VEC_PUSH_IN(&m->uses.flow.arena, &m->decided, at);
}

static void mark_decided(struct marker *m, u32 branch)
{
	struct dataflow *flow = &m->uses.flow;

	add_decided(m, min_t(u32, branch, dataflow_target(flow, branch)),
		    dataflow_join(flow, branch));
	while (m->decided.count) {
		u32 at = m->decided.items[--m->decided.count];
		const struct tc_insn *insn = &flow->image.insns[at];

		mark_effect(m, at);
		dataflow_add(flow, insn->op == TC_OP_RETURN ?
					   flow->first_passed[flow->function_of[at]] :
					   at);
		if (insn->op != TC_OP_CALL)
			continue;

		const struct tc_function *callee = &flow->image.functions[insn->index];
		add_decided(m, callee->first_insn, callee->first_insn + callee->insn_count);
	}
}

static bool mark_dependent(void *arg, u32 insn, u32 operand)
{
	struct marker *m = arg;

	mark_effect(m, insn);
	if (m->follows_branches && m->uses.flow.image.insns[insn].op == TC_OP_JUMP_IF)
		mark_decided(m, insn);
	return true;
}

/* Each turn of a foreach is a pairing of its own. */
static void mark_loops_around(struct marker *m, u32 insn)
{
	struct dataflow *flow = &m->uses.flow;

	for (u32 at = dataflow_function(flow, insn)->first_insn;
	     at < insn && dataflow_spend(flow, 1); at++)
		if (flow->image.insns[at].op == TC_OP_FOREACH_NEXT &&
		    dataflow_target(flow, at) > insn)
			m->insns[at].mode |= TC_BEGINS_PAIRING;
}

static void mark_pairings(struct marker *m)
{
	struct dataflow *flow = &m->uses.flow;

	for (u32 i = 0; i < insn_count(m); i++) {
		if (!expects_element(m, i))
			continue;
		m->insns[i].mode |= TC_EXPECTS_ELEMENT;
		m->is_expected[flow->image.insns[i].index] = true;
		mark_loops_around(m, i);
	}
	for (u32 pass = 0; pass < 2; pass++) {
		m->follows_branches = pass;
		dataflow_begin(flow);
		for (u32 i = 0; i < insn_count(m); i++)
			if (expects_element(m, i))
				dataflow_add(flow, i);
		dataflow_run(flow, mark_dependent, m);
	}
}

static void mark_gauges(struct marker *m)
{
	for (u32 i = 0; i < insn_count(m); i++)
		if (m->uses.flow.image.insns[i].op == TC_OP_INCREASE && names_in_flight(m, i) &&
		    m->uses.kinds[i] & WRITE_SUBTRACTS &&
		    global_use_of(&m->uses, i)->writes & WRITE_ADDS)
			m->insns[i].mode |= TC_STOPS_AT_ZERO;
}

enum call_end { AT_ENTRY = 1, AT_RETURN = 2, ELSEWHERE = 4 };

/* Adds to the ends at which the site's function, or every system call, is probed. */
static void note_call_end(struct table *ends, const struct bundle_site *site)
{
	const char *function = site->texts[TC_TEXT_FUNCTION];
	uintptr_t end = ELSEWHERE;

	if (site->kind == TC_SITE_KERNEL_ENTRY || site->kind == TC_SITE_USER_ADDRESS)
		end = AT_ENTRY;
	else if (site->kind == TC_SITE_KERNEL_RETURN ||
		 (site->kind == TC_SITE_USER_RETURN &&
		  site->settings.user_return.role == TC_USER_PROBED_ENTRY))
		end = AT_RETURN;
	else if (site->kind == TC_SITE_USER_RETURN)
		return;
	else if (site->kind == TC_SITE_TRACEPOINT && !strcmp(function, "sys_enter"))
		end = AT_ENTRY;
	else if (site->kind == TC_SITE_TRACEPOINT && !strcmp(function, "sys_exit"))
		end = AT_RETURN;
	if (site->kind == TC_SITE_TRACEPOINT)
		function = "";
	/* NOLINTNEXTLINE(performance-no-int-to-ptr) */
	table_put_name(ends, function, (void *)(end | (uintptr_t)table_get_name(ends, function)));
}

static void check_call_ends(void *ends, void *are_whole)
{
	*(bool *)are_whole &= (uintptr_t)ends == (AT_ENTRY | AT_RETURN);
}

static bool needs_every_event(const struct global_use *global)
{
	return global->is_in_flight || global->is_compared;
}

/* Whether all that uses those globals is the entries and returns of the same functions. */
static bool is_used_by_whole_calls(struct marker *m)
{
	struct dataflow *flow = &m->uses.flow;
	u32 count = flow->image.counts[TC_SECTION_FUNCTIONS];
	u8 *uses_state = arena_alloc(&flow->arena, count + 1);
	struct table ends = {};

	for (u32 i = 0; i < insn_count(m); i++)
		if (global_use_of(&m->uses, i) && needs_every_event(global_use_of(&m->uses, i)))
			uses_state[flow->function_of[i]] = true;
	dataflow_spread_to_callers(flow, uses_state);
	VEC_FOR_EACH(site, &flow->bundle->sites)
		if (site->kind > TC_SITE_TIMER && site->kind != TC_SITE_PROCFS &&
		    site->kind != TC_SITE_PROGRAM && site->handler < count &&
		    uses_state[site->handler])
			note_call_end(&ends, site);

	bool are_whole = ends.count;
	table_for_each(&ends, check_call_ends, &are_whole);
	table_release(&ends, NULL);
	return are_whole;
}

/* Then a call that is passed over spoils nothing but its own thread's elements. */
static bool can_sample_by_thread(struct marker *m)
{
	for (u32 i = 0; i < m->uses.flow.image.counts[TC_SECTION_GLOBALS]; i++) {
		const struct global_use *global = &m->uses.of[i];

		if (global->is_in_flight && (global->has_other_keys || global->is_read_by_reports ||
					     global->writes & WRITE_ACCUMULATES))
			return false;
	}
	return is_used_by_whole_calls(m) && dataflow_spend(&m->uses.flow, 0);
}

void bundle_mark_in_flight(const struct bundle *bundle, const struct tc_image *copy)
{
	struct tc_global *globals = (struct tc_global *)copy->globals;
	struct marker m = { .insns = (struct tc_insn *)copy->insns };
	u32 count = global_uses_init(&m.uses, bundle) ? copy->counts[TC_SECTION_GLOBALS] : 0;
	bool has_any = false, is_by_thread = false;

	for (u32 i = 0; i < count; i++)
		has_any |= needs_every_event(&m.uses.of[i]);
	if (has_any && m.uses.is_exact) {
		m.is_expected = arena_alloc(&m.uses.flow.arena, count);
		m.is_decided = arena_alloc(&m.uses.flow.arena, insn_count(&m));
		mark_pairings(&m);
		mark_gauges(&m);
		is_by_thread = can_sample_by_thread(&m);
	}
	for (u32 i = 0; i < count; i++) {
		const struct global_use *global = &m.uses.of[i];
		bool is_baseline = global->writes & WRITE_VALUE &&
				   (global->holds_time || global->is_subtracted);

		if (global->is_in_flight)
			globals[i].flags |= TC_GLOBAL_IN_FLIGHT |
					    (is_by_thread ? TC_GLOBAL_BY_THREAD : 0) |
					    (is_baseline ? 0 : TC_GLOBAL_KEEPS_BEGIN);
		if (global->is_compared && !is_by_thread)
			globals[i].flags |= TC_GLOBAL_COMPARED;
	}
	global_uses_release(&m.uses);
}
