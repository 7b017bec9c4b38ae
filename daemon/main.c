// SPDX-License-Identifier: GPL-2.0-or-later
#include <string.h>
#include <sysexits.h>

#include "daemon/bus/server.h"
#include "daemon/loop/log.h"
#include "daemon/manager.h"
#include "daemon/translation/companion_service.h"

static int describe_self(const char *option)
{
	bool is_help = !strcmp(option, "--help");

	if (!strcmp(option, "--version")) {
		puts("tracectld " TRACECTL_VERSION);
		return EXIT_SUCCESS;
	}
	fputs("Usage: tracectld [--help | --version]\n"
	      "The daemon behind tracectl(1). systemd starts it, as tracectld.service.\n",
	      is_help ? stdout : stderr);
	return is_help ? EXIT_SUCCESS : EXIT_FAILURE;
}

int main(int argc, char **argv)
{
	AUTO(manager_freep) struct manager *manager = NULL;
	struct error error = { "" };

	if (argc == 2 && !strcmp(argv[1], "--companion"))
		return companion_service_main();
	if (argc > 1)
		return describe_self(argv[1]);

	int err = manager_new(&manager, &error);
	if (err) {
		const char *reason = *error.message ? error.message : strerror(-err);

		fprintf(stderr, "Cannot start: %s\n", reason);
		bus_refuse_waiting_clients(reason);
		return EX_UNAVAILABLE;
	}

	err = manager_run(manager);
	if (err < 0)
		log_error("The event loop failed: %s", strerror(-err));
	return err ? EXIT_FAILURE : EXIT_SUCCESS;
}
