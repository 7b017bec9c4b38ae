// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/lifecycle/reader.h"

#include <sys/mman.h>

#include "daemon/lifecycle/commands.h"
#include "daemon/loop/log.h"
#include "lib/bus_api.h"
#include "lib/output/text_sink.h"

/* A handler can publish just as wake_at is being set, and wake nobody. */
#define FOREGROUND_POLL_NS (250 * NSEC_PER_MSEC)
#define BACKGROUND_POLL_NS NSEC_PER_SEC
#define LOSS_REPORT_NS (10 * NSEC_PER_SEC)
/* As long as the module waits to finish a stack. */
#define NAMES_WAIT_NS (20 * NSEC_PER_SEC)
/* An idle flight recorder must not keep every object that is unmapped after its oldest hit. */
#define RECORDER_GONE_OBJECTS 4096

struct reader {
	sd_event_source *source;
	void *rings;
	size_t size;
	struct output *output;
	u64 next_report_ns;
	struct command_limit commands;
};

static int find_object(void *arg, u32 id, bool needs_lines, struct symbolizer_object *ret)
{
	struct trace *trace = arg;
	struct mapped_object *mapped =
		id ? mapped_objects_find(&trace->set->mapped_objects, id) : NULL;

	if (!mapped)
		return -ENOENT;
	if (!trace->wants_force &&
	    !mapped_object_request(mapped, needs_lines ? PART_LINES : 0, JOB_WANTED) &&
	    (mapped->asked & PART_LINES ? needs_lines || !mapped->object :
					  now_ns() < mapped->wanted_ns + NAMES_WAIT_NS)) {
		trace_wait_for_tables(trace);
		return -EAGAIN;
	}

	*ret = mapped_object_for_output(mapped);
	if (mapped->object) {
		trace_warn_once(trace, mapped->object->view.texts[OBJECT_TEXT_WARNINGS]);
		mapped_object_fetch_debug_file(mapped);
	}
	return 0;
}

static int finish_stack(void *arg, u64 serial, struct buffer *ret)
{
	const struct trace *trace = arg;
	int err = module_stack_get(trace->set->module, trace->slot.id, serial, ret);

	/* A slot that has stopped finishes no more. */
	return err == -EAGAIN && trace->slot.state == TC_SLOT_STOPPED ? -ENOENT : err;
}

static const char *site_point(void *arg, u32 site)
{
	const struct trace *trace = arg;
	size_t later = site - trace->bundle->sites.count;

	return later < trace->added.points.count ? trace->added.points.items[later] : NULL;
}

static void run_command(void *arg, const char *command)
{
	struct trace *trace = arg;

	if (trace->spec->options.background)
		command_run(trace->set, &trace->reader->commands, trace->name, command);
	else if (strlen(command) > STREAM_MAX_PAYLOAD)
		trace_log(trace, LOG_WARNING, "system() takes at most %u bytes",
			  STREAM_MAX_PAYLOAD);
	else
		trace_write(trace, TRACE_SYSTEM, command, strlen(command));
}

static void switch_file(void *arg)
{
	const struct trace *trace = arg;

	if (!trace->spec->options.background)
		trace_write(trace, TRACE_SWITCH_FILE, "", 0);
}

static void write_to_client(void *arg, enum text_stream to, const char *data, size_t size)
{
	const struct trace *trace = arg;

	trace_write(trace, to == TEXT_STDOUT ? TRACE_STDOUT : TRACE_STDERR, data, size);
}

static bool client_is_full(void *arg)
{
	return trace_client_is_full(arg);
}

static struct output_sink *new_sink(struct trace *trace)
{
	struct tc_ring_shared *first_lane = trace->reader->rings;

	if (trace->spec->options.background)
		return journal_sink_new(
			&(struct journal_config){ .trace_name = trace->name,
						  .rate = trace->spec->settings.log_rate,
						  .unwritten = &first_lane->unwritten,
						  .fallback = log_writer() });
	return text_sink_new(&(struct text_writer){ write_to_client, client_is_full, trace });
}

static int on_input(sd_event_source *source, int fd, uint32_t events, void *trace)
{
	trace_wake(trace);
	return 0;
}

int reader_open(struct trace *trace, struct error *error)
{
	u32 lanes = trace->set->info.lanes, ring_size = trace->slot.config.ring_size;
	size_t size = tc_ring_data_offset(lanes, ring_size, lanes);
	AUTO(closep) int fd = module_open_device(TC_IOC_RINGS, trace->slot.id);

	if (fd < 0)
		return error_set(error, fd, "cannot open the ring buffers: %s", strerror(-fd));

	void *rings = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	if (rings == MAP_FAILED)
		return error_set(error, -errno, "cannot map the ring buffers: %m");
	madvise(rings, size, MADV_DONTFORK);

	struct reader *reader = trace->reader = NEW(struct reader);
	reader->rings = rings;
	reader->size = size;
	reader->next_report_ns = now_ns() + LOSS_REPORT_NS;
	/* Edge-triggered: the rings stay readable for as long as the output is stalled. */
	must_succeed(sd_event_add_io(trace->set->event, &reader->source, MOVE_FD(fd),
				     EPOLLIN | EPOLLET, on_input, trace));
	must_succeed(sd_event_source_set_io_fd_own(reader->source, true));

	struct output_config config = {
		.bundle = trace->bundle,
		.rings = rings,
		.lanes = lanes,
		.ring_size = ring_size,
		.host = { find_object, finish_stack, site_point, run_command, trace, switch_file },
		.sink = new_sink(trace),
		.flight_recorder = trace->spec->settings.flight_recorder,
		.report_memory = trace->slot.memory_max,
		.explain_unwind = trace->spec->options.explain_unwind,
		.marks_kernel_unwinder = trace->spec->kernel_unwinder == TC_UNWINDER_DWARF,
		.has_bare_stacks =
			trace->spec->request.called_as_stap && !trace->spec->options.background,
		.names_as_stap = trace->spec->request.called_as_stap,
		.no_warnings = trace->spec->request.no_warnings,
	};
	TRACE_SET_NOTIFY(trace->set, output_changed, trace);
	return output_new(&config, &reader->output, error);
}

static void report_losses(struct trace *trace)
{
	struct reader *reader = trace->reader;
	u64 refused = MOVE_OUT(reader->commands.refused, 0);

	trace_report_losses(trace);
	if (refused)
		trace_log(trace, LOG_WARNING, "%llu system() commands came too fast to be run",
			  refused);
	reader->next_report_ns = now_ns() + LOSS_REPORT_NS;
}

void reader_close(struct trace *trace)
{
	struct reader *reader = trace->reader;

	if (!reader)
		return;
	if (reader->output) {
		u64 damaged = output_counters(reader->output).damaged;

		output_free(reader->output);
		log_flush();
		if (damaged)
			trace_log(trace, LOG_WARNING, "%llu damaged records were skipped", damaged);
	}
	report_losses(trace);
	munmap(reader->rings, reader->size);
	sd_event_source_disable_unref(reader->source);
	free(MOVE(trace->reader));
	TRACE_SET_NOTIFY(trace->set, output_changed, trace);
}

bool reader_drain(struct trace *trace)
{
	struct reader *reader = trace->reader;

	if (!reader || !reader->output)
		return true;
	if (trace->state == TRACE_STOPPING)
		output_begin_shutdown(reader->output);

	u64 due = output_drain(reader->output, trace->slot.state == TC_SLOT_STOPPED);
	u64 now = now_ns(),
	    poll = trace_has_client(trace) ? FOREGROUND_POLL_NS : BACKGROUND_POLL_NS;

	/* Whole multiples, so that the traces of an idle daemon all wake it together. */
	timer_fire_by(&trace->timer, min_t(u64, due, (now / poll + 1) * poll));
	if (now >= reader->next_report_ns && !trace_client_is_full(trace)) {
		trace_refresh(trace);
		if (trace->spec->options.background)
			report_losses(trace);
		reader->next_report_ns = now + LOSS_REPORT_NS;
	}
	return output_is_empty(reader->output);
}

struct output *reader_output(const struct trace *trace)
{
	return trace->reader ? trace->reader->output : NULL;
}

u64 reader_oldest_record_ns(const struct trace *trace)
{
	if (trace->spec->settings.flight_recorder &&
	    trace->set->mapped_objects.gone_count > RECORDER_GONE_OBJECTS)
		return U64_MAX;
	return reader_output(trace) ? output_oldest_ns(reader_output(trace)) : U64_MAX;
}

struct output_counters reader_counters(const struct trace *trace)
{
	return reader_output(trace) ? output_counters(reader_output(trace)) :
				      (struct output_counters){};
}
