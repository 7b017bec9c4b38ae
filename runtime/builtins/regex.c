// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Pike's machine: all the ways through the expression advance together, a byte at a time, and of
 * two that meet only the preferred one goes on. The match is the leftmost, then the longest.
 *
 * A thread follows only one group, so that it stays small. Matching finds none; matched() runs the
 * machine again for the group that it is asked for.
 */
#include "runtime/builtins/regex.h"

#include "runtime/builtins/core.h"
#include "runtime/exec/run.h"
#include "runtime/exec/string.h"

#define UNSET U16_MAX
#define SET_STEPS 4
#define STEP_COST 50
#define BYTE_COST 40

struct thread {
	u16 step;
	u16 start;	 /* of the match */
	u16 open, close; /* of the group */
};

struct thread_list {
	struct thread *threads;
	u32 count;
};

struct machine {
	struct tc_lane *lane;
	const union tc_regex_step *steps;
	u32 step_count;
	const u8 *subject;
	u32 group;
	u16 *reached_at;	/* for each step, the last position at which a thread took it */
	struct thread *pending; /* alternatives still to be followed */
	struct thread best;
	int best_end; /* -1 while there is no match */
};

size_t tc_matcher_size(u32 steps)
{
	return ALIGN((3 * sizeof(struct thread) + sizeof(u16)) * (steps + 1), 8);
}

static void accept(struct machine *m, struct thread thread, u32 at)
{
	if (m->best_end < 0 || thread.start < m->best.start ||
	    (thread.start == m->best.start && (int)at > m->best_end)) {
		m->best = thread;
		m->best_end = at;
	}
}

/* Takes every step that consumes nothing. Each is taken once, which bounds both lists. */
static void add_thread(struct machine *m, struct thread_list *list, struct thread thread, u32 at)
{
	u32 pending = 0;

	for (;;) {
		const union tc_regex_step *step = &m->steps[min_t(u32, thread.step, m->step_count)];
		bool goes_on = false;

		if (thread.step < m->step_count && m->reached_at[thread.step] != at) {
			m->reached_at[thread.step++] = at;
			tc_charge(m->lane, STEP_COST);
			switch (step->op) {
			case TC_REGEX_BYTE:
			case TC_REGEX_SET:
				list->threads[list->count++] = thread;
				break;
			case TC_REGEX_SPLIT:
				thread.step = step->y;
				m->pending[pending++] = thread;
				fallthrough;
			case TC_REGEX_JUMP:
				thread.step = step->x;
				goes_on = true;
				break;
			case TC_REGEX_OPEN:
			case TC_REGEX_CLOSE:
				if (step->x == m->group)
					*(step->op == TC_REGEX_OPEN ? &thread.open :
								      &thread.close) = at;
				goes_on = true;
				break;
			case TC_REGEX_AT_START:
			case TC_REGEX_AT_END:
				goes_on = step->op == TC_REGEX_AT_START ? !at : !m->subject[at];
				break;
			case TC_REGEX_ACCEPT:
				accept(m, thread, at);
				break;
			default:
				break;
			}
		}
		if (goes_on)
			continue;
		if (!pending)
			return;
		thread = m->pending[--pending];
	}
}

/* A thread in a list has already been moved past the step that it waits at. */
static bool consume(const struct machine *m, struct thread *thread, u8 byte)
{
	const union tc_regex_step *step = &m->steps[thread->step - 1];

	if (step->op == TC_REGEX_BYTE)
		return byte >= step->x && byte <= step->y;
	thread->step += SET_STEPS;
	return thread->step <= m->step_count && step[1 + byte / 64].bits >> byte % 64 & 1;
}

/* With group 0 and `any`, stops at the first match that it meets. */
static bool run(struct machine *m, const struct tc_regex *regex, bool any)
{
	u32 room = regex->step_count + 1;
	struct thread *memory = m->lane->matcher;
	struct thread_list now = { memory, 0 }, next = { memory + room, 0 }, spare;

	m->steps = m->lane->context.program->image.regex_steps + regex->first_step;
	m->step_count = regex->step_count;
	m->pending = memory + (size_t)2 * room;
	m->reached_at = (u16 *)(m->pending + room);
	m->best_end = -1;
	memset(m->reached_at, 0xff, room * sizeof(u16));

	for (u32 at = 0; tc_spend(m->lane, BYTE_COST); at++) {
		if (m->best_end < 0)
			add_thread(m, &now, (struct thread){ 0, at, UNSET, UNSET }, at);
		if (!m->subject[at] || (m->best_end >= 0 && (any || !now.count)))
			return m->best_end >= 0;

		for (u32 i = 0; i < now.count; i++)
			if (consume(m, &now.threads[i], m->subject[at]))
				add_thread(m, &next, now.threads[i], at + 1);
		spare = now;
		now = next;
		next = (struct thread_list){ spare.threads, 0 };
	}
	return false;
}

u64 tc_match(struct tc_lane *lane, const struct tc_regex *regex, const char *subject)
{
	struct machine m = { .lane = lane, .subject = (const u8 *)subject };
	bool matches = run(&m, regex, true);

	if (lane->failure)
		return false;
	lane->match = matches ? regex : NULL;
	if (matches && lane->context.program->reads_groups)
		tc_string_put(lane->subject, subject);
	return matches;
}

s64 tc_builtin_ngroups(struct tc_context *context)
{
	const struct tc_regex *regex = tc_lane_of(context)->match;

	if (regex)
		return regex->groups;
	tc_raise(context, "there are no groups, since the last =~ did not match");
	return 0;
}

void tc_builtin_matched(struct tc_context *context, char *result, s64 group)
{
	struct tc_lane *lane = tc_lane_of(context);
	struct machine m = { .lane = lane, .subject = (const u8 *)lane->subject, .group = group };
	struct tc_sink sink = TC_SINK(result, context->string_size);
	s64 groups = tc_builtin_ngroups(context);

	if (group < 0 || group >= groups) {
		tc_raise(context, "the last match has no group %lld", group);
		return;
	}
	if (run(&m, lane->match, false)) {
		u32 open = group ? m.best.open : m.best.start;
		u32 close = group ? m.best.close : m.best_end;

		if (open <= close && close != UNSET)
			tc_sink_add(&sink, lane->subject + open, close - open);
	}
	tc_sink_end(&sink);
}
