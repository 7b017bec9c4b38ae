// SPDX-License-Identifier: GPL-2.0-or-later
/* The verbs that show traces. */
#include <string.h>
#include <time.h>

#include "base/buffer.h"
#include "ctl/display.h"
#include "ctl/message.h"
#include "ctl/verbs.h"

#define STATUS_NO_SUCH_TRACE 4 /* as systemctl's for a unit */

static const struct {
	const char *member, *cause;
} losses[] = {
	{ "LostOutput", "output buffer full" },
	{ "SkippedReentry", "re-entry" },
	{ "SkippedLock", "lock" },
	{ "MissedReturns", "missed return" },
};

#define LOSS_COUNT (sizeof(losses) / sizeof(losses[0]))

static unsigned long long total_lost(json_object *trace)
{
	unsigned long long total = 0;

	for (size_t i = 0; i < LOSS_COUNT; i++)
		total += member_number(trace, losses[i].member);
	return total;
}

static const char *mode_of(json_object *trace)
{
	return member_number(trace, "Background") ? "background" : "foreground";
}

static void print_list(json_object *traces)
{
	struct grid grid = { .alignment = "lllrrrrrl" };
	size_t count = json_object_array_length(traces);

	if (count)
		grid_add_heading(&grid, "NAME STATE MODE PROBES HITS LOST ERRORS MEMORY SCRIPT");
	for (size_t i = 0; i < count; i++) {
		json_object *trace = json_object_array_get_idx(traces, i);

		grid_add(&grid, "%s", member_text(trace, "Name"));
		grid_add(&grid, "%s", member_text(trace, "State"));
		grid_add(&grid, "%s", mode_of(trace));
		grid_add(&grid, "%llu", member_number(trace, "Sites"));
		grid_add(&grid, "%llu", member_number(trace, "Hits"));
		grid_add(&grid, "%llu", total_lost(trace));
		grid_add(&grid, "%llu", member_number(trace, "Errors"));
		grid_add(&grid, "%s", format_bytes(member_number(trace, "MemoryBytes")).text);
		grid_add(&grid, "%s", member_text(trace, "Script"));
	}
	grid_finish(&grid);
	printf("%s%zu trace%s listed.\n", count ? "\n" : "", count, count == 1 ? "" : "s");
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

static void print_state(json_object *trace)
{
	time_t since = (time_t)(member_number(trace, "AttachedUSec") / 1000000), now = time(NULL);
	char date[64] = "";
	struct tm local;

	if (localtime_r(&since, &local))
		strftime(date, sizeof(date), "%a %F %T %Z", &local);
	print_labelled("State", "%s (%s) since %s; %s ago", member_text(trace, "State"),
		       mode_of(trace), date, format_duration(now > since ? now - since : 0).text);
}

static void print_losses(json_object *trace)
{
	AUTO(buffer_release) struct buffer causes = {};

	for (size_t i = 0; i < LOSS_COUNT; i++)
		buffer_printf(&causes, "%s%s: %llu", i ? ", " : "", losses[i].cause,
			      member_number(trace, losses[i].member));
	print_labelled("Lost", "%llu (%s)", total_lost(trace), causes.data);
}

static void print_trace(json_object *trace)
{
	const char *name = member_text(trace, "Name"), *script = member_text(trace, "Script");

	printf("* ");
	print_foreign(name, strlen(name), "");
	printf(" - ");
	print_foreign(script, strlen(script), "");
	putchar('\n');

	print_state(trace);
	print_labelled("User", "%s", member_text(trace, "User"));
	print_labelled("SHA-256", "%s", member_text(trace, "ScriptHash"));
	if (member_number(trace, "TargetPid"))
		print_labelled("Target", "%llu", member_number(trace, "TargetPid"));
	print_labelled("Probes", "%llu (%s)", member_number(trace, "Sites"),
		       member_number(trace, "Native") ? "native code" : "not compiled by the JIT");
	print_labelled("Hits", "%llu", member_number(trace, "Hits"));
	print_losses(trace);
	print_labelled("Errors", "%llu", member_number(trace, "Errors"));
	print_labelled("Memory", "%s (failed allocations: %llu)",
		       format_bytes(member_number(trace, "MemoryBytes")).text,
		       member_number(trace, "PoolFailures"));
	print_labelled("Stacks", "%llu (pending: %llu, seen short: %llu; kernel unwinder: %s)",
		       member_number(trace, "Stacks"), member_number(trace, "StacksPending"),
		       member_number(trace, "StacksSeenShort"),
		       member_text(trace, "KernelUnwinder"));
	if (*member_text(trace, "Message"))
		print_labelled("Message", "%s", member_text(trace, "Message"));
}

static void print_daemon(json_object *daemon)
{
	printf("* tracectld\n");
	print_labelled("Version", "%s (module protocol %llu)", member_text(daemon, "Version"),
		       member_number(daemon, "ProtocolVersion"));
	print_labelled("PID", "%llu", member_number(daemon, "Pid"));
	print_labelled("Traces", "%llu", member_number(daemon, "Traces"));
	print_labelled("Tables", "%s of %s, for %llu objects",
		       format_bytes(member_number(daemon, "TableBytes")).text,
		       format_bytes(member_number(daemon, "TableBytesMax")).text,
		       member_number(daemon, "Objects"));
	print_labelled("Workers", "%llu (jobs waiting: %llu)", member_number(daemon, "Workers"),
		       member_number(daemon, "Jobs"));
}

static int show_everything(sd_bus *bus, bool as_json)
{
	AUTO(json_object_putp) json_object *daemon = NULL, *traces = NULL;
	struct error error;

	if (bus_call(bus, BUS_GET_STATUS, &daemon, &error, "") ||
	    bus_call(bus, BUS_LIST_TRACES, &traces, &error, "s", ""))
		return fail("%s", error.message);
	if (as_json) {
		json_object_object_add(daemon, "Traces", MOVE(traces));
		print_json(daemon);
		return EXIT_SUCCESS;
	}

	print_daemon(daemon);
	for (size_t i = 0; i < json_object_array_length(traces); i++) {
		putchar('\n');
		print_trace(json_object_array_get_idx(traces, i));
	}
	return EXIT_SUCCESS;
}

static int show_trace(sd_bus *bus, const char *name, bool as_json)
{
	AUTO(json_object_putp) json_object *traces = NULL;
	struct error error;

	int err = bus_call(bus, BUS_LIST_TRACES, &traces, &error, "s", name);
	if (err && err != -ESRCH)
		return fail("%s", error.message);
	for (size_t i = 0; !err && i < json_object_array_length(traces); i++) {
		json_object *trace = json_object_array_get_idx(traces, i);

		if (strcmp(member_text(trace, "Name"), name) != 0)
			continue;
		if (as_json)
			print_json(trace);
		else
			print_trace(trace);
		return EXIT_SUCCESS;
	}
	fail("there is no trace named '%s'; 'tracectl logs' still shows one that has ended", name);
	return STATUS_NO_SUCH_TRACE;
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
