// SPDX-License-Identifier: GPL-2.0-or-later
/* `tracectl status`. A member that an older daemon lacks reads as 0, and its line is left out. */
#include <string.h>
#include <time.h>

#include "ctl/cli/message.h"
#include "ctl/verbs/module_swap.h"
#include "ctl/verbs/trace_status.h"
#include "ctl/verbs/verbs.h"
#include "runtime/platform.h"

#define STATUS_NO_SUCH_TRACE 4 /* as systemctl's for a unit */
#define SHOWN_PROBES 20
#define SHOWN_GAPS 5

static void print_if_set(json_object *object, const char *label, const char *member)
{
	if (*member_text(object, member))
		print_labelled(label, "%s", member_text(object, member));
}

static void print_state(json_object *trace)
{
	u64 since_usec = member_number(trace, "AttachedUSec"), since = since_usec / 1000000,
	    now = time(NULL);
	enum health health = trace_health(trace);

	if (!member_number(trace, "Slot"))
		return print_labelled_health("State", health, trace_state_word(trace), " (%s)",
					     trace_mode_word(trace));
	print_labelled_health("State", health, trace_state_word(trace), " (%s) since %s; %s ago",
			      trace_mode_word(trace), format_time(since_usec).text,
			      format_duration(now > since ? now - since : 0).text);
}

static void print_cpu(json_object *trace)
{
	struct short_text used = format_nanoseconds(member_number(trace, "CPUNSec"));
	double percent = (double)member_number(trace, "CPUBudgetPPM") / 1e4;

	if (member_number(trace, "Disarmed"))
		print_labelled("CPU", "%s (over its budget of %g%%: disarmed for now)", used.text,
			       percent);
	else if (member_number(trace, "SampleOneIn") > 1)
		print_labelled("CPU", "%s (over its budget of %g%%: 1 event in %llu is handled)",
			       used.text, percent, member_number(trace, "SampleOneIn"));
	else if (percent > 0)
		print_labelled("CPU", "%s (budget: %g%%)", used.text, percent);
	else
		print_labelled("CPU", "%s", used.text);
}

static void print_gap(json_object *gap)
{
	u64 until_usec = member_number(gap, "UntilUSec"),
	    one_in = member_number(gap, "SampleOneIn");
	AUTO(freep)
	char *how = one_in ? xasprintf("sampled, down to 1 in %llu", one_in) : xstrdup("disarmed");
	struct short_text until = format_time(until_usec);

	print_labelled("", "%s to %s: %s", format_time(member_number(gap, "SinceUSec")).text,
		       until_usec ? until.text : "now", how);
}

static void print_gaps(json_object *trace)
{
	json_object *gaps = json_object_object_get(trace, "Gaps");
	size_t count = gaps ? json_object_array_length(gaps) : 0;

	if (!count)
		return;
	print_labelled(
		"Missed", "sampled for %s, disarmed for %s; most recently:",
		format_duration((member_number(trace, "SampledUSec") + 999999) / 1000000).text,
		format_duration((member_number(trace, "DisarmedUSec") + 999999) / 1000000).text);
	for (size_t i = count - min_t(size_t, count, SHOWN_GAPS); i < count; i++)
		print_gap(json_object_array_get_idx(gaps, i));
}

static void print_memory(json_object *trace)
{
	u64 limit = member_number(trace, "MemoryMax");
	struct short_text most = format_bytes(limit);

	print_labelled("Memory", "%s (%s%s%sfailed allocations: %llu)",
		       format_bytes(member_number(trace, "MemoryBytes")).text, limit ? "max: " : "",
		       limit ? most.text : "", limit ? ", " : "",
		       member_number(trace, "PoolFailures"));
	if (member_number(trace, "MemoryFull"))
		print_labelled("Limit", "reached; nothing more is stored until the script deletes");
}

static void print_output(json_object *trace)
{
	if (member_number(trace, "Background") && member_number(trace, "LogRate"))
		print_labelled("Journal",
			       "%llu entries (stacks folded: %llu, dropped: %llu; rate: %llu/s)",
			       member_number(trace, "LogEntries"),
			       member_number(trace, "LogFolded"),
			       member_number(trace, "LogDropped"), member_number(trace, "LogRate"));
	if (member_number(trace, "FlightRecorderBytes"))
		print_labelled("Recorder", "%s of %s (older hits discarded: %llu)",
			       format_bytes(member_number(trace, "RecordedBytes")).text,
			       format_bytes(member_number(trace, "FlightRecorderBytes")).text,
			       member_number(trace, "RecorderDiscarded"));
	if (member_number(trace, "Metrics"))
		print_labelled("Metrics", METRICS_PATH);
}

static void print_counters(json_object *trace)
{
	AUTO(freep) char *causes = trace_loss_causes(trace);

	print_labelled("Probes", "%llu (%s)", member_number(trace, "Sites"),
		       member_number(trace, "Native") ? "native code" : "not compiled by the JIT");
	print_labelled("Hits", "%llu", member_number(trace, "Hits"));
	print_labelled("Lost", "%llu (%s)", trace_total_lost(trace), causes);
	print_labelled("Errors", "%llu", member_number(trace, "Errors"));
	print_cpu(trace);
	print_gaps(trace);
	print_memory(trace);
	if (member_number(trace, "Stacks") || member_number(trace, "StacksSeenShort"))
		print_labelled(
			"Stacks", "%llu (pending: %llu, seen short: %llu; kernel unwinder: %s)",
			member_number(trace, "Stacks"), member_number(trace, "StacksPending"),
			member_number(trace, "StacksSeenShort"),
			member_text(trace, "KernelUnwinder"));
	print_if_set(trace, "Globals", "Globals");
	print_output(trace);
}

static int compare_probes(const void *first, const void *second)
{
	json_object *a = *(json_object *const *)first, *b = *(json_object *const *)second;
	u64 of_a = member_number(a, "Events"), of_b = member_number(b, "Events");

	return of_a != of_b ? (of_a < of_b) - (of_a > of_b) :
			      strcmp(member_text(a, "Name"), member_text(b, "Name"));
}

/* The busiest first. In each row, the events are the sum of the six numbers after them. */
static void print_probes(json_object *probes)
{
	static const char *const columns[] = { "Events",      "Handled",  "LostRing",
					       "LostReentry", "LostLock", "LostBudget",
					       "LostReturn",  "Errors" };
	struct grid grid = { .alignment = "rrrrrrrrrl", .indent = 4 };
	size_t count = probes ? json_object_array_length(probes) : 0;

	if (!count)
		return;
	json_object_array_sort(probes, compare_probes);
	grid_add_heading(&grid, "EVENTS HANDLED RING RE-ENTRY LOCK BUDGET RETURN ERRORS CPU PROBE");
	for (size_t i = 0; i < min_t(size_t, count, SHOWN_PROBES); i++) {
		json_object *probe = json_object_array_get_idx(probes, i);

		for (size_t column = 0; column < ARRAY_SIZE(columns); column++)
			grid_add(&grid, "%llu", member_number(probe, columns[column]));
		grid_add(&grid, "%s", format_nanoseconds(member_number(probe, "CPUNSec")).text);
		grid_add(&grid, "%s", member_text(probe, "Name"));
	}
	putchar('\n');
	grid_finish(&grid);
	if (count > SHOWN_PROBES)
		printf("%*s%zu more; --json shows all.\n", grid.indent, "", count - SHOWN_PROBES);
}

static void print_trace(json_object *trace)
{
	print_heading(trace_health(trace), member_text(trace, "Name"),
		      member_text(trace, "Script"));
	print_if_set(trace, "Config", "Config");
	print_state(trace);
	print_if_set(trace, "Problem", "ConfigProblem");
	print_if_set(trace, "User", "User");
	print_if_set(trace, "SHA-256", "ScriptHash");
	print_if_set(trace, "Scope", "Scope");
	if (member_number(trace, "TargetPid"))
		print_labelled("Target", "%llu", member_number(trace, "TargetPid"));
	if (member_number(trace, "Slot"))
		print_counters(trace);
	print_if_set(trace, "Message", "Message");
	print_probes(json_object_object_get(trace, "Probes"));
}

static void print_daemon(json_object *daemon)
{
	bool is_blocked = *member_text(daemon, "ArmingBlocked"),
	     must_swap = member_number(daemon, "SwapPending");

	print_heading(is_blocked || must_swap ? HEALTH_DOUBTFUL : HEALTH_GOOD, "tracectld", "");
	print_labelled("Version", "%s (module protocol %llu)", member_text(daemon, "Version"),
		       member_number(daemon, "ProtocolVersion"));
	if (must_swap)
		print_labelled_health(
			"Module", HEALTH_DOUBTFUL, "a swap is pending",
			"; 'tracectl reload --module' loads the one that is installed");
	print_if_set(daemon, "Blocked", "ArmingBlocked");
	print_labelled("PID", "%llu", member_number(daemon, "Pid"));
	print_labelled("Traces", "%llu", member_number(daemon, "Traces"));
	print_labelled("Memory", "%s of %s, for all traces",
		       format_bytes(member_number(daemon, "MemoryBytes")).text,
		       format_bytes(member_number(daemon, "MemoryMax")).text);
	print_labelled("Tables", "%s of %s, for %llu objects",
		       format_bytes(member_number(daemon, "TableBytes")).text,
		       format_bytes(member_number(daemon, "TableBytesMax")).text,
		       member_number(daemon, "Objects"));
	print_labelled("Workers", "%llu (jobs waiting: %llu)", member_number(daemon, "Workers"),
		       member_number(daemon, "Jobs"));
	if (member_number(daemon, "SkippedIdle"))
		print_labelled("Lost", "%llu events in the idle loop, where no handler can run",
			       member_number(daemon, "SkippedIdle"));
}

/* Only a call that names a trace gives its probes. */
static int fetch_trace(sd_bus *bus, const char *name, json_object **ret, struct error *error)
{
	AUTO(json_object_putp) json_object *traces = NULL;
	int err = *name ? bus_call(bus, BUS_LIST_TRACES, &traces, error, "s", name) : -ESRCH;

	if (!err)
		*ret = json_object_get(json_object_array_get_idx(traces, 0));
	return err;
}

static int show_everything(sd_bus *bus, bool as_json)
{
	AUTO(json_object_putp) json_object *daemon = NULL, *traces = NULL;
	struct error error;

	if (bus_call(bus, BUS_GET_STATUS, &daemon, &error, "") ||
	    bus_call(bus, BUS_LIST_TRACES, &traces, &error, "s", ""))
		return fail("%s", error.message);
	json_object_object_add(daemon, "SwapPending",
			       json_object_new_boolean(module_swap_is_pending()));
	for (size_t i = 0; i < json_object_array_length(traces); i++) {
		json_object *whole;

		if (!fetch_trace(bus, member_text(json_object_array_get_idx(traces, i), "Name"),
				 &whole, NULL))
			json_object_array_put_idx(traces, i, whole);
	}
	if (as_json) {
		json_object_object_add(daemon, "Traces", MOVE(traces));
		print_json(daemon);
		return EXIT_SUCCESS;
	}

	print_daemon(daemon);
	JSON_FOR_EACH(trace, traces) {
		putchar('\n');
		print_trace(trace);
	}
	return EXIT_SUCCESS;
}

static int show_trace(sd_bus *bus, const char *name, bool as_json)
{
	AUTO(json_object_putp) json_object *trace = NULL;
	struct error error;
	int err = fetch_trace(bus, name, &trace, &error);

	if (err == -ESRCH) {
		fail("there is no trace named '%s'; 'tracectl logs' still shows one that has ended",
		     name);
		return STATUS_NO_SUCH_TRACE;
	}
	if (err)
		return fail("%s", error.message);
	if (as_json) {
		print_json(trace);
		return EXIT_SUCCESS;
	}
	print_trace(trace);
	if (member_number(trace, "Background"))
		print_recent_entries(name, member_number(trace, "AttachedUSec"));
	return EXIT_SUCCESS;
}

int verb_status(const struct invocation *call)
{
	AUTO(sd_bus_flush_close_unrefp) sd_bus *bus = NULL;
	struct error error;

	if (bus_connect(&bus, &error))
		return fail("%s", error.message);
	return call->count ? show_trace(bus, call->operands[0], call->json) :
			     show_everything(bus, call->json);
}
