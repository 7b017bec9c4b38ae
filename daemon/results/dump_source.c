// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/results/dump_source.h"

#include "base/realtime.h"
#include "daemon/lifecycle/reader.h"
#include "daemon/lifecycle/scope.h"
#include "lib/dump/dump.h"

bool trace_can_be_dumped(const struct trace *trace)
{
	return !trace->is_hidden && trace->state == TRACE_RUNNING && trace->has_slot &&
	       trace->bundle;
}

struct dump_trace_info trace_dump_info(const struct trace *trace)
{
	const struct output_counters output = reader_counters(trace);

	return (struct dump_trace_info){
		.name = trace->name,
		.time_usec = realtime_usec(),
		.is_running = trace->state == TRACE_RUNNING && !scope_why_missing(trace),
		.slot = trace->slot,
		.logged = output.logged,
		.folded = output.folded,
		.dropped = output.dropped,
	};
}

char *trace_global_names(const struct trace *trace)
{
	AUTO(dump_release) struct dump dump = {};
	struct buffer names = {};

	if (trace->bundle && !dump_init(&dump, trace->bundle->image, trace->bundle->image_size,
					&(struct dump_trace_info){}, NULL))
		VEC_FOR_EACH(global, &dump.globals)
			if (!global->is_of_library)
				buffer_printf(&names, "%s%s", names.size ? " " : "", global->name);
	return names.data;
}

void dump_source_init(struct dump_source *source, struct trace *trace, bool with_recorder)
{
	*source = (struct dump_source){
		.info = trace_dump_info(trace),
		.image = xmemdup(trace->bundle->image, trace->bundle->image_size),
		.image_size = trace->bundle->image_size,
		.plays_back = with_recorder && trace->spec->settings.flight_recorder &&
			      reader_output(trace),
	};
	source->info.name = xstrdup(trace->name);
	if (source->plays_back) {
		output_begin_playback(reader_output(trace));
		trace_wake(trace);
	}
}

void dump_source_release(struct dump_source *source)
{
	free((char *)source->info.name);
	free(source->image);
	buffer_release(&source->probes);
	buffer_release(&source->recorded);
}

/* Another trace may have taken the name meanwhile. */
static struct trace *find_trace(const struct dump_source *source, const struct trace_set *traces)
{
	struct trace *trace = trace_set_find(traces, source->info.name);

	return trace && trace->slot.id == source->info.slot.id && trace_can_be_dumped(trace) ?
		       trace :
		       NULL;
}

bool dump_source_has_ended(const struct dump_source *source, const struct trace_set *traces)
{
	return !find_trace(source, traces);
}

bool dump_source_is_ready(const struct dump_source *source, const struct trace_set *traces,
			  bool waits_for_stacks)
{
	struct trace *trace = find_trace(source, traces);

	if (!trace)
		return true;
	if (waits_for_stacks)
		trace_refresh(trace);
	return !(waits_for_stacks && trace->slot.stacks_pending) &&
	       !(source->plays_back && output_is_playing_back(reader_output(trace)));
}

void dump_source_capture(struct dump_source *source, const struct trace_set *traces,
			 bool with_probes)
{
	struct trace *trace = find_trace(source, traces);
	const char *name = source->info.name;

	if (!trace)
		return;
	trace_refresh(trace);
	if (with_probes)
		module_slot_accounts(traces->module, trace->slot.id, &source->probes);
	if (source->plays_back)
		source->recorded = output_take_playback(reader_output(trace));

	source->info = trace_dump_info(trace);
	source->info.name = name;
	source->info.probes = (const struct tc_probe_stats *)source->probes.data;
	source->info.probe_count = source->probes.size / sizeof(struct tc_probe_stats);
}
