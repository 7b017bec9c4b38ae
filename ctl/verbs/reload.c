// SPDX-License-Identifier: GPL-2.0-or-later
/* `tracectl reload` and `tracectl release`. */
#include <string.h>

#include "ctl/cli/message.h"
#include "ctl/client/bus.h"
#include "ctl/verbs/module_swap.h"
#include "ctl/verbs/verbs.h"

/* Returns false if the trace has failed. */
static bool report_trace(json_object *trace)
{
	const char *name = member_text(trace, "Name"), *state = member_text(trace, "State");
	const char *problem = member_text(trace, "Problem");
	bool has_failed = !strcmp(state, "failed");

	if (*member_text(trace, "Change"))
		printf("%s: %s\n", name, member_text(trace, "Change"));
	fflush(stdout);
	if (*problem)
		fprintf(stderr, "%s: %s%s: %s%s\n", name, state,
			member_number(trace, "Running") ? ", and the old version goes on running" :
							  "",
			strchr(problem, '\n') ? "\n" : "", problem);
	return !has_failed;
}

static int report_outcome(json_object *traces)
{
	int status = EXIT_SUCCESS;

	for (size_t i = 0; i < json_object_array_length(traces); i++)
		if (!report_trace(json_object_array_get_idx(traces, i)))
			status = EXIT_FAILURE;
	return status;
}

int reload_configuration(void)
{
	AUTO(sd_bus_flush_close_unrefp) sd_bus *bus = NULL;
	AUTO(json_object_putp) json_object *traces = NULL;
	struct error error;

	if (bus_connect(&bus, &error) || bus_call(bus, BUS_RELOAD, &traces, &error, ""))
		return fail("%s", error.message);
	return report_outcome(traces);
}

int verb_reload(const struct invocation *call)
{
	return call->module ? module_swap() : reload_configuration();
}

/* What is wrong with other traces is not this verb's failure. */
static int release(sd_bus *bus, const char *name)
{
	AUTO(json_object_putp) json_object *traces = NULL;
	struct error error;

	if (bus_call(bus, BUS_RELEASE, &traces, &error, "s", name))
		return fail("%s", error.message);
	for (size_t i = 0; i < json_object_array_length(traces); i++) {
		json_object *trace = json_object_array_get_idx(traces, i);

		if (!strcmp(member_text(trace, "Name"), name))
			return report_trace(trace) ? EXIT_SUCCESS : EXIT_FAILURE;
	}
	return *name ? EXIT_SUCCESS : report_outcome(traces);
}

int verb_release(const struct invocation *call)
{
	AUTO(sd_bus_flush_close_unrefp) sd_bus *bus = NULL;
	int status = EXIT_SUCCESS;
	struct error error;

	if (call->all == (call->count > 0))
		return fail("release takes either names or --all");
	if (bus_connect(&bus, &error))
		return fail("%s", error.message);
	if (call->all)
		return release(bus, "");
	for (int i = 0; i < call->count; i++)
		status |= *call->operands[i] ? release(bus, call->operands[i]) :
					       fail("a trace's name cannot be empty");
	return status;
}
