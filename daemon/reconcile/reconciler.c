// SPDX-License-Identifier: GPL-2.0-or-later
/* Reads the configuration, at the start and on request, and answers once it is in effect. */
#include "daemon/reconcile/managed_trace.h"

#include <sys/mman.h>
#include <systemd/sd-daemon.h>

#include "base/printable.h"
#include "daemon/bus/server.h"
#include "lib/config/value.h"
#include "daemon/host/kill_switch.h"
#include "daemon/host/roots.h"
#include "daemon/loop/log.h"
#include "daemon/lifecycle/scope.h"

#define READING_TIME_LIMIT 60
#define DEFAULT_BOOT_DEADLINE_SECONDS 30
#define DEFAULT_PROBATION_SECONDS 300
#define SLOW_OPENING_NS NSEC_PER_SEC
#define MAX_SECONDS 1000000
/* The first client should find the configured traces, unless reading them hangs. */
#define PATIENCE_NS (3 * NSEC_PER_SEC)

/* In a worker. The files are root's, so they are read with its privileges. */
static int read_definitions(void *arg, struct worker *worker, struct error *error)
{
	AUTO(arena_release) struct arena arena = { 0 };
	AUTO(buffer_release) struct buffer bytes = { 0 };
	AUTO(closep) int root = root_of_process(HOST_PID);
	trace_definition_list definitions;

	if (root < 0)
		return root;

	struct config_source source = config_source_at(root, &arena);
	int err = definitions_load(&source, &definitions, error);
	if (err)
		return err;

	struct wire wire = wire_writer(&bytes);
	WIRE_VEC(&wire, &definitions, wire_definition);
	return worker_give_bytes(bytes.data, bytes.size, error);
}

static bool take_definitions(int fd, struct arena *arena, trace_definition_list *definitions)
{
	struct iovec bytes;

	if (job_map_result(fd, &bytes))
		return false;

	struct wire wire = wire_reader(arena, bytes.iov_base, bytes.iov_len);
	WIRE_VEC(&wire, definitions, wire_definition);
	munmap(bytes.iov_base, bytes.iov_len);
	return wire_finish(&wire);
}

static void apply(struct configuration *configuration, trace_definition_list *definitions)
{
	bool is_asked_for = configuration->is_reading_asked_for;
	struct configured *configured;

	VEC_FOR_EACH(definition, definitions) {
		configured = configured_named(configuration, definition->name);
		configured->is_in_reading = true;
		configured_define(configured, definition, is_asked_for);
	}
	TAILQ_FOREACH(configured, &configuration->traces, link)
		if (!MOVE_OUT(configured->is_in_reading, false))
			configured_define(configured, NULL, is_asked_for);
}

static void on_read(void *arg, struct job_result *result)
{
	struct configuration *configuration = arg;
	AUTO(arena_release) struct arena arena = { 0 };
	AUTO(buffer_release) struct buffer reason = { 0 };
	trace_definition_list definitions = { 0 };

	configuration->reading = NULL;
	configuration->has_been_read = true;
	timer_fire_soon(&configuration->timer);
	if (result->is_transient)
		configuration->reading_retry_ns =
			configuration_retry_ns(++configuration->reading_failures);
	else
		configuration->reading_failures = 0;
	if (!result->code && take_definitions(result->fd, &arena, &definitions)) {
		apply(configuration, &definitions);
		return;
	}

	const char *cause = result->code ? result->message : "the worker's result is damaged";
	buffer_add_printable(&reason, cause, strlen(cause), "");
	log_error("Cannot read the configuration, so nothing is changed: %s", reason.data);
	VEC_FOR_EACH(call, &configuration->calls) {
		sd_bus_reply_method_errorf(*call, SD_BUS_ERROR_FAILED, "nothing is changed: %s",
					   reason.data);
		sd_bus_message_unref(*call);
	}
	VEC_FREE(&configuration->calls);
}

static void start_reading(struct configuration *configuration, bool is_asked_for)
{
	static const struct job_type type = { "tracectl-config", read_definitions, NULL, on_read };

	VEC_FOR_EACH(call, &configuration->early_calls)
		VEC_PUSH(&configuration->calls, *call);
	VEC_FREE(&configuration->early_calls);
	configuration->is_reading_asked_for = is_asked_for;
	configuration->reading_retry_ns = 0;
	configuration->reading = job_submit(&configuration->manager->workers, &type, configuration,
					    JOB_URGENT, READING_TIME_LIMIT);
}

void configuration_reload(struct configuration *configuration)
{
	emergency_stop_lift();
	swap_restore_traces(configuration->manager);
	configuration->wants_reading = true;
	timer_fire_soon(&configuration->timer);
}

int bus_reload(sd_bus_message *call, void *arg, sd_bus_error *error)
{
	struct manager *manager = arg;

	if (manager->is_exiting)
		return sd_bus_error_set(error, SD_BUS_ERROR_FAILED, "tracectld is being stopped");
	VEC_PUSH(&manager->configuration->early_calls, sd_bus_message_ref(call));
	configuration_reload(manager->configuration);
	return 1;
}

int bus_release(sd_bus_message *call, void *arg, sd_bus_error *error)
{
	struct configuration *configuration = ((struct manager *)arg)->configuration;
	struct probation *probation = &configuration->probation;
	struct configured *configured;
	const char *name;
	int err = sd_bus_message_read(call, "s", &name);

	if (err < 0)
		return err;
	if (*name && !probation_holds(probation, name))
		return sd_bus_error_setf(error, BUS_ERROR_NO_SUCH_TRACE,
					 "no trace named '%s' is held back", name);
	probation_pardon(probation, name);

	TAILQ_FOREACH(configured, &configuration->traces, link) {
		configured->change = NULL;
		if (configured->state == CONFIGURED_HELD)
			configured_retry(configured);
	}
	VEC_PUSH(&configuration->calls, sd_bus_message_ref(call));
	timer_fire_soon(&configuration->timer);
	return 1;
}

void configuration_note_module(struct configuration *configuration)
{
	struct configured *configured;

	TAILQ_FOREACH(configured, &configuration->traces, link)
		if (configured->state == CONFIGURED_WAITING && configured->lacks_module)
			configured_retry(configured);
}

static void append_text(sd_bus_message *reply, const char *key, const char *text)
{
	AUTO(buffer_release) struct buffer escaped = { 0 };

	buffer_add_printable(&escaped, text, strlen(text), "\n\t");
	sd_bus_message_append(reply, "{sv}", key, "s", buffer_text(&escaped));
}

static void reply_with_outcome(const struct configuration *configuration, sd_bus_message *call)
{
	AUTO(sd_bus_message_unrefp) sd_bus_message *reply = NULL;
	const struct configured *configured;

	/* The client may have gone. */
	if (sd_bus_message_new_method_return(call, &reply) < 0)
		return;
	sd_bus_message_open_container(reply, 'a', "a{sv}");
	TAILQ_FOREACH(configured, &configuration->traces, link) {
		const char *absence = configured->state == CONFIGURED_ARMED && configured->running ?
					      scope_absence(configured->running) :
					      NULL;

		if (configured->state == CONFIGURED_DROPPED && !configured->change)
			continue;
		sd_bus_message_open_container(reply, 'a', "{sv}");
		append_text(reply, "Name", configured->name);
		append_text(reply, "State",
			    absence ? "waiting" : configured_state_name(configured));
		append_text(reply, "Change", configured->change ?: "");
		append_text(reply, "Problem", configured->problem ?: absence ?: "");
		sd_bus_message_append(reply, "{sv}", "Running", "b",
				      configured->running && !absence);
		sd_bus_message_close_container(reply);
	}
	sd_bus_message_close_container(reply);
	sd_bus_send(NULL, reply, NULL);
}

/* True when each trace has come as far as it can, and what was replaced has ended. */
static bool is_settled(const struct configuration *configuration)
{
	const struct configured *configured;
	const struct trace *trace;

	if (configuration->reading)
		return false;
	TAILQ_FOREACH(configured, &configuration->traces, link)
		if (configured->state <= CONFIGURED_ARMING)
			return false;
	TAILQ_FOREACH(trace, &configuration->manager->traces, link)
		if (trace->is_hidden ||
		    (trace->is_unattended && !trace->configured && trace->state != TRACE_RUNNING))
			return false;
	return true;
}

static void conclude(struct configuration *configuration)
{
	VEC_FOR_EACH(call, &configuration->calls) {
		reply_with_outcome(configuration, *call);
		sd_bus_message_unref(*call);
	}
	VEC_FREE(&configuration->calls);
	for (struct configured *configured = TAILQ_FIRST(&configuration->traces), *next; configured;
	     configured = next) {
		next = TAILQ_NEXT(configured, link);
		if (configured->state == CONFIGURED_DROPPED)
			configured_free(configured);
	}
}

/* Returns true once: when the wait is over, or its time is. */
static bool wait_ends(struct configuration *configuration, u64 *deadline_ns, bool is_over)
{
	if (*deadline_ns && !is_over && now_ns() < *deadline_ns) {
		timer_fire_by(&configuration->timer, *deadline_ns);
		return false;
	}
	return MOVE_OUT(*deadline_ns, 0);
}

/* One that waits for a file takes no CPU, and must not keep the others waiting too. */
static u32 count_translating(struct configuration *configuration)
{
	const struct configured *configured;
	u32 count = 0;

	TAILQ_FOREACH(configured, &configuration->traces, link) {
		const struct trace *trace = configured->attempt;

		if (!trace || trace->state != TRACE_TRANSLATING)
			continue;
		if (trace->opening && now_ns() > trace->opening_since_ns + SLOW_OPENING_NS)
			continue;
		count++;
		timer_fire_by(&configuration->timer, now_ns() + SLOW_OPENING_NS);
	}
	return count;
}

static void advance(void *arg)
{
	struct configuration *configuration = arg;
	struct configured *configured;

	if (configuration->manager->is_exiting)
		return;
	if (!configuration->reading && MOVE_OUT(configuration->wants_reading, false))
		start_reading(configuration, true);
	else if (configuration->reading_retry_ns && now_ns() >= configuration->reading_retry_ns)
		start_reading(configuration, false);
	else if (configuration->reading_retry_ns)
		timer_fire_by(&configuration->timer, configuration->reading_retry_ns);
	configuration->translating_count = count_translating(configuration);
	TAILQ_FOREACH(configured, &configuration->traces, link)
		configured_advance(configured);

	bool is_done = is_settled(configuration);
	if (is_done)
		conclude(configuration);
	if (wait_ends(configuration, &configuration->patience_end_ns, configuration->has_been_read))
		bus_server_listen(configuration->manager->bus);
	if (wait_ends(configuration, &configuration->boot_deadline_ns, is_done)) {
		if (!is_done)
			log_warning("Not all traces are armed yet; the boot goes on without them.");
		sd_notify(false, "READY=1");
	}
}

static int seconds_from_environment(const char *name, u64 seconds, u64 *ret_ns, struct error *error)
{
	const char *text = getenv(name);

	if (text && (!value_parse_count(text, &seconds) || seconds > MAX_SECONDS))
		return error_set(error, -EINVAL, "%s takes from 0 to %d seconds, not '%s'", name,
				 MAX_SECONDS, text);
	*ret_ns = seconds * NSEC_PER_SEC;
	return 0;
}

int configuration_new(struct manager *manager, struct configuration **ret, struct error *error)
{
	u64 deadline_ns = 0, probation_ns = 0;
	struct trace *trace;

	if (seconds_from_environment("TRACECTL_BOOT_DEADLINE_SEC", DEFAULT_BOOT_DEADLINE_SECONDS,
				     &deadline_ns, error) ||
	    seconds_from_environment("TRACECTL_PROBATION_SEC", DEFAULT_PROBATION_SECONDS,
				     &probation_ns, error))
		return -EINVAL;

	struct configuration *configuration = *ret = NEW(struct configuration);
	configuration->manager = manager;
	configuration->patience_end_ns = now_ns() + PATIENCE_NS;
	configuration->boot_deadline_ns = now_ns() + deadline_ns;
	TAILQ_INIT(&configuration->traces);
	timer_init(&configuration->timer, manager->event, advance, configuration);
	probation_init(&configuration->probation, &manager->workers, &manager->folders,
		       probation_ns, &configuration->timer);
	awaiting_init(&configuration->awaiting, &manager->workers);

	TAILQ_FOREACH(trace, &manager->traces, link)
		if (trace->config.fingerprint)
			configured_adopt(configuration, trace);
	start_reading(configuration, false);
	timer_fire_soon(&configuration->timer);
	return 0;
}

void configuration_free(struct configuration *configuration)
{
	if (!configuration)
		return;
	while (!TAILQ_EMPTY(&configuration->traces))
		configured_free(TAILQ_FIRST(&configuration->traces));
	VEC_FOR_EACH(call, &configuration->early_calls)
		sd_bus_message_unref(*call);
	VEC_FOR_EACH(call, &configuration->calls)
		sd_bus_message_unref(*call);
	VEC_FREE(&configuration->early_calls);
	VEC_FREE(&configuration->calls);
	job_cancel(configuration->reading);
	awaiting_release(&configuration->awaiting);
	probation_release(&configuration->probation);
	timer_release(&configuration->timer);
	table_release(&configuration->by_name, NULL);
	free(configuration);
}
