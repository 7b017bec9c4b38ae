// SPDX-License-Identifier: GPL-2.0-or-later
/* `tracectl list`, and the words for a trace that other verbs share. */
#include "ctl/verbs/trace_status.h"

#include <string.h>

#include "base/buffer.h"
#include "ctl/cli/message.h"
#include "ctl/verbs/verbs.h"
#include "runtime/platform.h"

static const struct {
	const char *member, *cause;
} losses[] = {
	{ "LostOutput", "output buffer full" },
	{ "SkippedReentry", "re-entry" },
	{ "SkippedLock", "lock" },
	{ "SkippedBudget", "budget" },
	{ "MissedReturns", "missed return" },
};

unsigned long long trace_total_lost(json_object *trace)
{
	unsigned long long total = 0;

	for (size_t i = 0; i < ARRAY_SIZE(losses); i++)
		total += member_number(trace, losses[i].member);
	return total;
}

char *trace_loss_causes(json_object *trace)
{
	struct buffer causes = {};

	for (size_t i = 0; i < ARRAY_SIZE(losses); i++)
		buffer_printf(&causes, "%s%s: %llu", i ? ", " : "", losses[i].cause,
			      member_number(trace, losses[i].member));
	return causes.data;
}

const char *trace_state_word(json_object *trace)
{
	const char *state = member_text(trace, "State");

	if (strcmp(state, "running") != 0)
		return state;
	if (member_number(trace, "Disarmed"))
		return "disarmed";
	if (member_number(trace, "MemoryFull"))
		return "memory-full";
	return member_number(trace, "SampleOneIn") > 1 ? "sampled" : state;
}

const char *trace_mode_word(json_object *trace)
{
	return member_number(trace, "Background") ? "background" : "foreground";
}

enum health trace_health(json_object *trace)
{
	const char *state = trace_state_word(trace);

	if (!strcmp(state, "failed") || !strcmp(state, "held"))
		return HEALTH_BAD;
	if (!strcmp(state, "sampled") || !strcmp(state, "disarmed") ||
	    !strcmp(state, "memory-full") || *member_text(trace, "ConfigProblem"))
		return HEALTH_DOUBTFUL;
	return strcmp(state, "running") == 0 ? HEALTH_GOOD : HEALTH_IDLE;
}

static void add_row(struct grid *grid, json_object *trace)
{
	bool is_stale = *member_text(trace, "ConfigProblem") &&
			!strcmp(member_text(trace, "State"), "running");

	grid_add(grid, "%s", member_text(trace, "Name"));
	grid_add(grid, "%s%s", trace_state_word(trace), is_stale ? " (old config)" : "");
	grid_add(grid, "%s", trace_mode_word(trace));
	grid_add(grid, "%llu", member_number(trace, "Sites"));
	grid_add(grid, "%llu", member_number(trace, "Hits"));
	grid_add(grid, "%llu", trace_total_lost(trace));
	grid_add(grid, "%llu", member_number(trace, "Errors"));
	grid_add(grid, "%s", format_bytes(member_number(trace, "MemoryBytes")).text);
	grid_add(grid, "%s", format_nanoseconds(member_number(trace, "CPUNSec")).text);
	grid_add(grid, "%s", member_text(trace, "Script"));
}

static void print_list(json_object *traces)
{
	struct grid grid = { .alignment = "lllrrrrrrl" };
	size_t count = json_object_array_length(traces), ailing = 0;

	if (count)
		grid_add_heading(&grid,
				 "NAME STATE MODE PROBES HITS LOST ERRORS MEMORY CPU SCRIPT");
	JSON_FOR_EACH(trace, traces) {
		add_row(&grid, trace);
		ailing += trace_health(trace) >= HEALTH_DOUBTFUL;
	}
	grid_finish(&grid);
	printf("%s%zu trace%s listed.\n", count ? "\n" : "", count, count == 1 ? "" : "s");
	if (ailing)
		printf("%zu %s attention; 'tracectl status NAME' says why.\n", ailing,
		       ailing == 1 ? "needs" : "need");
}

int verb_list(const struct invocation *call)
{
	AUTO(sd_bus_flush_close_unrefp) sd_bus *bus = NULL;
	AUTO(json_object_putp) json_object *traces = NULL;
	struct error error;

	if (bus_connect(&bus, &error) || bus_call(bus, BUS_LIST_TRACES, &traces, &error, "s", ""))
		return fail("%s", error.message);
	if (call->json)
		print_json(traces);
	else
		print_list(traces);
	return EXIT_SUCCESS;
}
