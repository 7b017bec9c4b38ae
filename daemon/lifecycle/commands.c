// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/lifecycle/commands.h"

#include <systemd/sd-bus.h>
#include <systemd/sd-id128.h>

#include "daemon/host/units.h"
#include "daemon/loop/log.h"
#include "lib/output/journal_sink.h"

#define COMMAND_COST_NS (NSEC_PER_SEC / 5)
#define BURST_NS (50 * COMMAND_COST_NS)
#define MAX_UNANSWERED 256

/* systemd sends all its signals to such a connection, so it is closed when there is no call. */
struct commands {
	struct trace_set *set;
	sd_bus *bus;
	u32 unanswered;
	struct timer closer;
};

/* It belongs to the pending call. */
struct command {
	struct commands *commands;
	char *trace_name, *text;
	bool has_exit_type; /* systemd before 250 refuses ExitType= */
};

static void start_unit(struct trace_set *set, const char *trace_name, const char *text,
		       bool has_exit_type);

static void command_free(void *arg)
{
	struct command *command = arg;

	free(command->trace_name);
	free(command->text);
	free(command);
}

void commands_free(struct commands *commands)
{
	if (!commands)
		return;
	commands->set->commands = NULL;
	timer_release(&commands->closer);
	sd_bus_close_unref(commands->bus);
	free(commands);
}

static void close_if_idle(void *arg)
{
	struct commands *commands = arg;

	if (!commands->unanswered)
		commands_free(commands);
}

static int connect_to_systemd(struct trace_set *set)
{
	struct commands *commands = set->commands = NEW(struct commands);

	commands->set = set;
	timer_init(&commands->closer, set->event, close_if_idle, commands);
	timer_fire_soon(&commands->closer);
	must_succeed(sd_bus_new(&commands->bus));
	must_succeed(sd_bus_set_address(commands->bus, SYSTEMD_ADDRESS));

	int err = sd_bus_start(commands->bus);
	return err < 0 ? err : sd_bus_attach_event(commands->bus, set->event, 0);
}

static int on_answer(sd_bus_message *answer, void *arg, sd_bus_error *unused)
{
	const sd_bus_error *error = sd_bus_message_get_error(answer);
	const struct command *command = arg;
	struct commands *commands = command->commands;

	if (command->has_exit_type && sd_bus_error_has_name(error, SD_BUS_ERROR_PROPERTY_READ_ONLY))
		start_unit(commands->set, command->trace_name, command->text, false);
	else if (error)
		log_warning("Cannot run a script's system(): %s", error->message ?: error->name);
	commands->unanswered--;
	timer_fire_soon(&commands->closer);
	return 0;
}

/* D-Bus takes only UTF-8, so the shell is given octal escapes to turn back into bytes. */
static char *shell_words(const char *command)
{
	struct buffer words = { 0 };
	const unsigned char *at = (const unsigned char *)command;

	while (*at && *at < 0x80)
		at++;
	if (!*at)
		return xstrdup(command);

	buffer_add_text(&words, "eval \"$(printf '");
	for (at = (const unsigned char *)command; *at; at++)
		buffer_printf(&words, "\\%03o", *at);
	buffer_add_text(&words, "')\"");
	return words.data;
}

/* What the shell leaves running in the background would be killed with the unit. */
static int spare_children(sd_bus_message *call, bool has_exit_type)
{
	return has_exit_type ? sd_bus_message_append(call, "(sv)", "ExitType", "s", "cgroup") :
			       sd_bus_message_append(call, "(sv)", "KillMode", "s", "process");
}

static int describe_unit(sd_bus_message *call, const char *trace_name, const char *command,
			 bool has_exit_type)
{
	sd_id128_t id = SD_ID128_NULL;

	must_succeed(sd_id128_randomize(&id));

	AUTO(freep) char *unit = xasprintf("tracectl-system-%016llx.service", (u64)id.qwords[0]);
	AUTO(freep) char *description = xasprintf("Command of trace %s", trace_name);
	AUTO(freep) char *field = xasprintf("TRACE_NAME=%s", trace_name);
	AUTO(freep) char *words = shell_words(command);

	if (sd_bus_message_append(call, "ss", unit, "fail") < 0 ||
	    sd_bus_message_open_container(call, 'a', "(sv)") < 0 ||
	    sd_bus_message_append(call, "(sv)(sv)(sv)(sv)", "Description", "s", description,
				  "CollectMode", "s", "inactive-or-failed", "SyslogIdentifier", "s",
				  JOURNAL_IDENTIFIER, "ExecStartEx", "a(sasas)", 1, "/bin/sh", 3,
				  "/bin/sh", "-c", words, 1, "no-env-expand") < 0 ||
	    spare_children(call, has_exit_type) < 0 ||
	    sd_bus_message_open_container(call, 'r', "sv") < 0 ||
	    sd_bus_message_append(call, "s", "LogExtraFields") < 0 ||
	    sd_bus_message_open_container(call, 'v', "aay") < 0 ||
	    sd_bus_message_open_container(call, 'a', "ay") < 0 ||
	    sd_bus_message_append_array(call, 'y', field, strlen(field)) < 0)
		return -EINVAL;
	for (int depth = 4; depth > 0; depth--)
		sd_bus_message_close_container(call);
	return sd_bus_message_append(call, "a(sa(sv))", 0);
}

static void start_unit(struct trace_set *set, const char *trace_name, const char *text,
		       bool has_exit_type)
{
	AUTO(sd_bus_message_unrefp) sd_bus_message *call = NULL;
	AUTO(sd_bus_slot_unrefp) sd_bus_slot *pending = NULL;
	int err = set->commands ? 0 : connect_to_systemd(set);
	struct commands *commands = set->commands;

	if (err >= 0)
		err = sd_bus_message_new_method_call(commands->bus, &call, NULL, SYSTEMD_OBJECT,
						     SYSTEMD_MANAGER, "StartTransientUnit");
	if (err >= 0)
		err = describe_unit(call, trace_name, text, has_exit_type);
	if (err >= 0)
		err = sd_bus_call_async(commands->bus, &pending, call, on_answer, NULL, 0);
	if (err < 0) {
		log_warning("Cannot run system() for trace %s: %s", trace_name, strerror(-err));
		return;
	}

	struct command *command = NEW(struct command);
	*command = (struct command){ commands, xstrdup(trace_name), xstrdup(text), has_exit_type };
	sd_bus_slot_set_userdata(pending, command);
	must_succeed(sd_bus_slot_set_destroy_callback(pending, command_free));
	must_succeed(sd_bus_slot_set_floating(pending, true));
	commands->unanswered++;
}

void command_run(struct trace_set *set, struct command_limit *limit, const char *trace_name,
		 const char *command)
{
	u64 now = now_ns();

	if (limit->used_until_ns >= now + BURST_NS ||
	    (set->commands && set->commands->unanswered >= MAX_UNANSWERED)) {
		limit->refused++;
		return;
	}
	limit->used_until_ns = max_t(u64, limit->used_until_ns, now) + COMMAND_COST_NS;
	start_unit(set, trace_name, command, true);
}
