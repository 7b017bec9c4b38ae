// SPDX-License-Identifier: GPL-2.0-or-later
/* `tracectl detach`, and the emergency stop. */
#include <fcntl.h>
#include <signal.h>
#include <sys/stat.h>

#include "ctl/cli/message.h"
#include "ctl/client/bus.h"
#include "ctl/verbs/verbs.h"
#include "lib/module/module.h"

#define DAEMON_PATIENCE_SECONDS 5
#define TIDYING_PATIENCE_SECONDS 60
#define DISARMED_ONLY "every trace is disarmed, but stays listed until the daemon answers again"

static int disarm_everything(struct module *module)
{
	int status = EXIT_SUCCESS, err;
	struct module_slot slot;

	for (u32 from = 0; !(err = module_slot_next(module, from, &slot));
	     from = slot.info.id + 1) {
		err = module_slot_stop(module, slot.info.id, true);
		if (err && err != -ENOENT)
			status = fail("cannot disarm %s: %s", slot.name, module_reason(module));
	}
	return err == -ENOENT ? status : fail("cannot list the traces: %s", module_reason(module));
}

static void give_up_on_daemon(int signal_number)
{
	static const char message[] = "WARNING: " DISARMED_ONLY "\n";

	_exit(write(STDERR_FILENO, message, strlen(message)) < 0);
}

/* Keeps this daemon and the next from arming the configured traces again. */
static void leave_word(void)
{
	mkdir(RUNTIME_FOLDER, 0755);

	AUTO(closep) int fd = open(EMERGENCY_STOP_PATH, O_WRONLY | O_CREAT | O_CLOEXEC, 0644);
	if (fd < 0)
		warn_user(
			"cannot create %s, so a restart would arm the configured traces again: %m",
			EMERGENCY_STOP_PATH);
}

/* The module is told first, and the daemon only tidies up. */
static int emergency_stop(void)
{
	AUTO(sd_bus_flush_close_unrefp) sd_bus *bus = NULL;
	AUTO(module_freep) struct module *module = NULL;
	struct error error;
	u32 protocol;

	leave_word();

	int err = module_connect_any(&module, &protocol, &error);
	if (err == -ENOENT)
		return EXIT_SUCCESS;
	if (err)
		return fail("%s", error.message);
	if (disarm_everything(module))
		return EXIT_FAILURE;

	/* sd-bus has no time limit of our choosing for a peer that never greets it. */
	signal(SIGALRM, give_up_on_daemon);
	alarm(DAEMON_PATIENCE_SECONDS);
	err = bus_connect(&bus, &error) ?: bus_call(bus, BUS_GET_STATUS, NULL, &error, "");
	alarm(TIDYING_PATIENCE_SECONDS);
	err = err ?: bus_call(bus, BUS_DETACH, NULL, &error, "sb", "", true);
	alarm(0);
	if (err)
		warn_user(DISARMED_ONLY ": %s", error.message);
	return EXIT_SUCCESS;
}

static int detach(sd_bus *bus, const char *name, bool force)
{
	struct error error;

	if (bus_call(bus, BUS_DETACH, NULL, &error, "sb", name, force))
		return fail("%s", error.message);
	return EXIT_SUCCESS;
}

int verb_detach(const struct invocation *call)
{
	AUTO(sd_bus_flush_close_unrefp) sd_bus *bus = NULL;
	int status = EXIT_SUCCESS;
	struct error error;

	if (call->all == (call->count > 0))
		return fail("detach takes either names or --all");
	if (call->all && call->force && !geteuid())
		return emergency_stop();
	if (bus_connect(&bus, &error))
		return fail("%s", error.message);

	/* To the daemon, an empty name is every trace. */
	if (call->all)
		return detach(bus, "", call->force);
	for (int i = 0; i < call->count; i++)
		status |= *call->operands[i] ? detach(bus, call->operands[i], call->force) :
					       fail("a trace's name cannot be empty");
	return status;
}
