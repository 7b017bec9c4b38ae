// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The method Dump(). A call first waits for stacks that are being finished and for the flight
 * recorder. A worker then copies the globals and writes them out. If their stacks lie in places
 * whose names are not loaded, it hands back the copy instead, for a second worker once they are.
 */
#include "base/nearest.h"
#include "base/printable.h"
#include "daemon/bus/methods.h"
#include "daemon/results/results.h"

#define POLL_NS (20 * NSEC_PER_MSEC)
#define TIMEOUT_NS (20 * NSEC_PER_SEC) /* at each of the two waits */
#define TIME_LIMIT 600
#define MAX_AWAITED 1000 /* what fits a worker's note */

enum format { FORMAT_TEXT, FORMAT_JSON, FORMAT_OPENMETRICS, FORMAT_FOLDED, FORMAT_SVG };

static const char *const format_names[] = { "text", "json", "openmetrics", "folded", "svg", NULL };
static const char *const weight_names[] = { "sum", "count", NULL };

/* A worker's note is one of these, and then the warnings or the places' ids. */
enum outcome { OUTCOME_WRITTEN, OUTCOME_NEEDS_NAMES };

struct dumps {
	struct dump_call *calls;
};

struct dump_call {
	struct dump_call *next;
	struct dumps *dumps;
	struct trace_set *set;
	sd_bus_message *message; /* holds the names */
	const char *name, *global;
	u32 slot;
	enum format format;
	enum dump_weight weight;

	struct timer timer;
	u64 began_ns, deadline_ns;
	struct job *job;
	bool plays_back;
	struct buffer recorded;
	struct buffer accounts; /* of its probes; a worker cannot ask the module */
	int copy;		/* from the first worker, or -1 */
	VEC(u32) awaited_objects;
};

static struct trace *find_trace(const struct dump_call *call)
{
	struct trace *trace = trace_set_find(call->set, call->name);

	return trace && trace->slot.id == call->slot && trace_has_results(trace) ? trace : NULL;
}

static int has_ended(const struct dump_call *call, struct error *error)
{
	return error_set(error, -ENOENT, "trace '%s' ended during the dump", call->name);
}

/* In the worker. */

static bool is_profile(const struct dump_global *global)
{
	return dump_can_fold(global) && dump_has_stack_keys(global);
}

static int choose_globals(const struct dump_call *call, struct dump *dump, struct error *error)
{
	int err = *call->global ? dump_select_named(dump, call->global, error) : 0;

	if (err || call->format < FORMAT_FOLDED) {
		if (!*call->global)
			dump_select_all(dump, NULL);
		return err;
	}
	if (!*call->global && !dump_select_all(dump, is_profile) &&
	    !dump_select_all(dump, dump_can_fold))
		return error_set(error, -EINVAL,
				 "--format=%s needs an array of numbers or aggregates, such as "
				 "counts[ubacktrace()], and trace '%s' has none",
				 format_names[call->format], call->name);
	VEC_FOR_EACH(global, &dump->globals)
		if (global->is_selected && !dump_can_fold(global))
			return error_set(
				error, -EINVAL,
				"--format=%s needs an array of numbers or aggregates, and '%s' is not one",
				format_names[call->format], global->name);
	return 0;
}

struct survey {
	const struct mapped_objects *mapped_objects;
	struct table seen;
	struct buffer note;
};

static void survey_stack(void *value, void *arg)
{
	const struct tc_stack_data *stack = value;
	struct survey *survey = arg;

	for (u32 i = 0; i < stack->depth && survey->note.size < MAX_AWAITED * sizeof(u32); i++) {
		u32 id = tc_frame_mapped_object(&stack->frames[i]);

		if (!id || table_put(&survey->seen, &id, sizeof(id), survey))
			continue;

		const struct mapped_object *mapped =
			table_get(&survey->mapped_objects->by_id, &id, sizeof(id));
		if (!mapped || !(mapped->final_parts & PART_SYMBOLS))
			buffer_add(&survey->note, &id, sizeof(id));
	}
}

static bool asks_for_names(const struct dump_call *call, const struct dump *dump,
			   struct worker *worker)
{
	struct survey survey = { .mapped_objects = &call->set->mapped_objects };
	bool asks;

	buffer_add(&survey.note, &(u32){ OUTCOME_NEEDS_NAMES }, sizeof(u32));
	table_for_each(&dump->stacks, survey_stack, &survey);
	asks = survey.note.size > sizeof(u32);
	worker_set_note(worker, survey.note.data, survey.note.size);
	table_release(&survey.seen, NULL);
	buffer_release(&survey.note);
	return asks;
}

static void write_metrics(const struct dump_call *call, const struct trace *trace,
			  struct dump *dump, int exposition, struct buffer *to)
{
	AUTO(metrics_release) struct metrics metrics = {};
	struct error error;
	u64 left_out = 0;

	if (!*call->global &&
	    results_add_exposition(trace, exposition, &metrics, &left_out, &error))
		dump_add_caveat(dump, "Metrics are missing: %s.", error.message);
	left_out += dump_add_metrics(dump, SIZE_MAX, &metrics);
	if (left_out)
		dump_add_caveat(
			dump,
			"%llu lines or entries are left out: they are not valid metrics, or clash with others.",
			left_out);
	health_add_trace(&metrics, trace);
	if (!*call->global)
		health_add_probes(&metrics, trace, &call->accounts);
	metrics.is_only_openmetrics = true;
	metrics_write(&metrics, to);
}

static void write_folded(const struct dump_call *call, struct dump *dump, struct buffer *to)
{
	AUTO(folded_release) struct folded folded;

	dump_fold(dump, call->weight, &folded);
	if (call->format == FORMAT_SVG)
		folded_write_svg(&folded, dump, to);
	else
		folded_write_text(&folded, to);
}

static int write_dump(const struct dump_call *call, const struct trace *trace, struct dump *dump,
		      int exposition, struct worker *worker, struct error *error)
{
	const struct buffer *recorded = call->plays_back ? &call->recorded : NULL;
	AUTO(buffer_release) struct buffer text = {}, note = {};

	dump->info.probes = (const struct tc_probe_stats *)call->accounts.data;
	dump->info.probe_count = call->accounts.size / sizeof(struct tc_probe_stats);
	if (call->format == FORMAT_TEXT)
		dump_write_text(dump, recorded, &text);
	else if (call->format == FORMAT_JSON)
		dump_write_json(dump, recorded, &text);
	else if (call->format == FORMAT_OPENMETRICS)
		write_metrics(call, trace, dump, exposition, &text);
	else
		write_folded(call, dump, &text);

	/* These two formats have no place for remarks. */
	buffer_add(&note, &(u32){ OUTCOME_WRITTEN }, sizeof(u32));
	if (call->format == FORMAT_OPENMETRICS || call->format == FORMAT_FOLDED)
		VEC_FOR_EACH(caveat, &dump->info.caveats)
			buffer_printf(&note, "%s\n", *caveat);
	worker_set_note(worker, note.data, min_t(size_t, note.size, MAX_AWAITED * sizeof(u32)));
	return worker_give_bytes(text.data, text.size, error);
}

static int serve(void *arg, struct worker *worker, struct error *error)
{
	const struct dump_call *call = arg;
	struct trace *trace = find_trace(call);

	if (!trace)
		return has_ended(call, error);

	AUTO(results_release) struct results results;
	int err =
		results_init(&results, trace, error) ?: choose_globals(call, &results.dump, error);
	if (err)
		return err;

	AUTO(closep) int copy = call->copy >= 0 ? call->copy : results_copy(&results, trace, error);
	if (copy < 0)
		return copy;

	AUTO(closep)
	int exposition =
		call->format == FORMAT_OPENMETRICS ? results_open_exposition(trace) : -ENOENT;
	err = worker_confine(worker, error) ?: results_load(&results, copy, error);
	if (err)
		return err;
	if (call->copy < 0 && asks_for_names(call, &results.dump, worker))
		return MOVE_FD(copy);
	return write_dump(call, trace, &results.dump, exposition, worker, error);
}

/* In the daemon. */

static void call_free(struct dump_call *call)
{
	struct dump_call **link = &call->dumps->calls;

	while (*link != call)
		link = &(*link)->next;
	*link = call->next;
	job_cancel(call->job);
	timer_release(&call->timer);
	sd_bus_message_unref(call->message);
	buffer_release(&call->recorded);
	buffer_release(&call->accounts);
	VEC_FREE(&call->awaited_objects);
	closep(&call->copy);
	free(call);
}

/* A reason may be cut within a character. The bus would not carry that, and the client would wait.
 */
static void refuse(struct dump_call *call, const char *reason)
{
	AUTO(buffer_release) struct buffer text = {};

	buffer_add_printable(&text, reason, strlen(reason), "\n\t");
	sd_bus_reply_method_errorf(call->message, SD_BUS_ERROR_FAILED, "%s", buffer_text(&text));
	call_free(call);
}

static void on_served(void *arg, struct job_result *result)
{
	struct dump_call *call = arg;
	u32 word;

	call->job = NULL;
	if (result->code || result->message_size < sizeof(word))
		return refuse(call, result->message);
	memcpy(&word, result->message, sizeof(word));
	if (word == OUTCOME_WRITTEN) {
		sd_bus_reply_method_return(call->message, "hs", result->fd,
					   result->message + sizeof(word));
		return call_free(call);
	}

	for (size_t at = sizeof(word); at + sizeof(word) <= result->message_size;
	     at += sizeof(word)) {
		memcpy(&word, result->message + at, sizeof(word));
		VEC_PUSH(&call->awaited_objects, word);
	}
	call->copy = MOVE_FD(result->fd);
	call->deadline_ns = now_ns() + TIMEOUT_NS;
	timer_fire_soon(&call->timer);
}

static bool mapped_objects_are_ready(const struct dump_call *call)
{
	bool are_ready = true;

	VEC_FOR_EACH(id, &call->awaited_objects) {
		struct mapped_object *mapped = mapped_objects_find(&call->set->mapped_objects, *id);

		are_ready &= !mapped || mapped_object_request(mapped, 0, JOB_WANTED);
	}
	return are_ready;
}

static bool trace_is_ready(const struct dump_call *call, struct trace *trace)
{
	trace_refresh(trace);
	/* On a host that keeps starting new programs, some stack may always be waiting. */
	return (!trace->slot.stacks_pending || now_ns() > call->began_ns + TIMEOUT_NS / 4) &&
	       !(call->plays_back && output_is_playing_back(reader_output(trace)));
}

static void lend_tables(void *arg, bool is_before)
{
	object_store_lend_to_workers(&((struct dump_call *)arg)->set->mapped_objects.object_store,
				     is_before);
}

static void advance(void *arg)
{
	static const struct job_type type = { "tracectl-dump", serve, NULL, on_served };
	struct dump_call *call = arg;
	struct trace *trace = find_trace(call);
	struct error error;

	if (!trace) {
		has_ended(call, &error);
		return refuse(call, error.message);
	}
	if (!(call->copy < 0 ? trace_is_ready(call, trace) : mapped_objects_are_ready(call)) &&
	    now_ns() < call->deadline_ns)
		return timer_fire_by(&call->timer, now_ns() + POLL_NS);

	if (call->copy < 0)
		module_slot_accounts(call->set->module, call->slot, &call->accounts);
	if (call->plays_back && call->copy < 0)
		call->recorded = output_take_playback(reader_output(trace));
	call->job = job_submit(call->set->workers, &type, call, JOB_URGENT, TIME_LIMIT);
	job_around_fork(call->job, lend_tables);
	if (call->copy >= 0)
		job_lend_fd(call->job, call->copy);
}

/* Returns its index, or sets the error. */
static int find_word(const char *const *words, const char *word, const char *what,
		     sd_bus_error *error)
{
	AUTO(buffer_release) struct buffer all = {};

	for (int i = 0; words[i]; i++) {
		if (!strcmp(words[i], word))
			return i;
		buffer_printf(&all, "%s%s", !i ? "" : words[i + 1] ? ", " : " or ", words[i]);
	}
	return sd_bus_error_setf(error, SD_BUS_ERROR_INVALID_ARGS, "'%s' is not a %s; use %s", word,
				 what, all.data);
}

static int read_call(sd_bus_message *message, struct dump_call *call, sd_bus_error *error)
{
	const char *format_name, *weight_name;
	int format, weight;
	int err = sd_bus_message_read(message, "ssss", &call->name, &call->global, &format_name,
				      &weight_name);

	if (err < 0)
		return err;
	format = find_word(format_names, format_name, "format", error);
	weight = format < 0 ? format : find_word(weight_names, weight_name, "weight", error);
	if (weight < 0)
		return weight;
	call->format = format;
	call->weight = weight;
	return 0;
}

int bus_dump(sd_bus_message *message, void *arg, sd_bus_error *error)
{
	const struct bus_server *server = arg;
	struct dump_call draft = { .dumps = server->dumps,
				   .set = server->traces,
				   .copy = -1,
				   .began_ns = now_ns() },
			 *call;
	int err = read_call(message, &draft, error);
	struct trace *trace;

	if (err)
		return err;
	trace = trace_set_find(draft.set, draft.name);
	if (!trace)
		return bus_no_such_trace(error, draft.name);
	if (!trace_has_results(trace))
		return sd_bus_error_setf(error, SD_BUS_ERROR_FAILED,
					 "trace '%s' is not running; see 'tracectl status %s'",
					 trace->name, trace->name);

	call = xmemdup(&draft, sizeof(draft));
	call->message = sd_bus_message_ref(message);
	call->slot = trace->slot.id;
	call->deadline_ns = call->began_ns + TIMEOUT_NS;
	call->next = MOVE_OUT(call->dumps->calls, call);
	call->plays_back = trace->spec->settings.flight_recorder && reader_output(trace) &&
			   !*call->global && call->format <= FORMAT_JSON;
	if (call->plays_back) {
		output_begin_playback(reader_output(trace));
		trace_wake(trace);
	}
	timer_init(&call->timer, call->set->event, advance, call);
	timer_fire_soon(&call->timer);
	return 1;
}

struct dumps *dumps_new(struct trace_set *set)
{
	return NEW(struct dumps);
}

void dumps_free(struct dumps *dumps)
{
	while (dumps && dumps->calls)
		call_free(dumps->calls);
	free(dumps);
}

u64 dumps_oldest_ns(const struct dumps *dumps)
{
	u64 oldest = U64_MAX;

	for (const struct dump_call *call = dumps->calls; call; call = call->next)
		oldest = min_t(u64, oldest, call->began_ns);
	return oldest;
}
