// SPDX-License-Identifier: GPL-2.0-or-later
/* `tracectl dump`: the daemon writes it to a file in memory, and this copies that to stdout. */
#include <string.h>

#include "ctl/cli/message.h"
#include "ctl/client/bus.h"
#include "ctl/verbs/verbs.h"
#include "lib/dump/formats.h"

/* Bash completion reads this. */
void print_dump_formats(void)
{
	printf("\nFormats, with their usual file suffixes:\n");
	for (const struct dump_format *format = dump_formats; format->name; format++)
		printf("  %-12s %-8s %s%s\n", format->name, format->suffix, format->help,
		       format == dump_formats ? " (the default)" : "");
}

static int copy_to_stdout(int fd)
{
	char chunk[64 * 1024];
	off_t offset = 0;
	ssize_t size;

	while ((size = pread(fd, chunk, sizeof(chunk), offset)) > 0 &&
	       fwrite(chunk, size, 1, stdout))
		offset += size;
	return size < 0 ? fail("cannot read the dump: %m") : EXIT_SUCCESS;
}

int verb_dump(const struct invocation *call)
{
	AUTO(sd_bus_flush_close_unrefp) sd_bus *bus = NULL;
	AUTO(sd_bus_message_unrefp) sd_bus_message *request = NULL, *reply = NULL;
	const char *format = call->format ?: call->json ? "json" : dump_formats->name;
	const char *global = call->count > 1 ? call->operands[1] : "";
	const char *weight = call->weight ?: "sum", *warnings;
	struct dump_request parsed;
	struct error error;
	int fd;

	if (call->json && strcmp(format, "json") != 0)
		return fail("--json and --format=%s contradict each other", format);
	if (dump_request_parse(global, format, weight, &parsed, &error) ||
	    bus_connect(&bus, &error) || bus_new_call(bus, BUS_DUMP, &request, &error))
		return fail("%s", error.message);
	if (sd_bus_message_append(request, "ssss", call->operands[0], global, format, weight) < 0)
		return fail("an argument is not valid UTF-8");
	if (bus_send_call(bus, request, &reply, &error))
		return fail("%s", error.message);
	if (sd_bus_message_read(reply, "hs", &fd, &warnings) <= 0)
		return fail("the daemon's reply to " BUS_DUMP " is malformed");

	for (const char *end; (end = strchr(warnings, '\n')); warnings = end + 1)
		warn_user("%.*s", (int)(end - warnings), warnings);
	return copy_to_stdout(fd);
}
