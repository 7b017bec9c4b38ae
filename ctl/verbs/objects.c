// SPDX-License-Identifier: GPL-2.0-or-later
/* `tracectl objects`: where each object's tables came from, and what is missing. */
#include "ctl/cli/message.h"
#include "ctl/cli/options.h"
#include "ctl/verbs/display.h"
#include "ctl/verbs/verbs.h"

static void print_table(json_object *object, const char *label, const char *source_member,
			const char *size_member)
{
	const char *source = member_text(object, source_member);
	u64 size = member_number(object, size_member);

	if (size)
		print_labelled(label, "%s (%s in the kernel)", source, format_bytes(size).text);
	else
		print_labelled(label, "%s", *source ? source : "none");
}

static void print_object(json_object *object)
{
	const char *path = member_text(object, "Path");
	u64 copies = member_number(object, "Places");

	print_foreign(path, strlen(path), "");
	putchar('\n');
	print_labelled("State", "%s (%s)", member_text(object, "State"),
		       member_text(object, "Kind"));
	print_labelled("Build ID", "%s",
		       *member_text(object, "BuildId") ? member_text(object, "BuildId") : "none");
	print_table(object, "Unwind", "UnwindSource", "UnwindBytes");
	print_table(object, "Symbols", "SymbolSource", "SymbolBytes");
	if (*member_text(object, "LineSource"))
		print_table(object, "Lines", "LineSource", "LineBytes");
	if (copies > 1)
		print_labelled("Shared", "by %llu copies", copies);
	if (*member_text(object, "Problem"))
		print_labelled("Missing", "%s", member_text(object, "Problem"));
	putchar('\n');
}

int verb_objects(const struct invocation *call)
{
	AUTO(sd_bus_flush_close_unrefp) sd_bus *bus = NULL;
	AUTO(json_object_putp) json_object *objects = NULL;
	struct error error;
	size_t count;
	u64 pid = 0;

	if ((call->pid && parse_number("--pid", call->pid, 1, INT_MAX, &pid, &error)) ||
	    bus_connect(&bus, &error) ||
	    bus_call(bus, BUS_LIST_OBJECTS, &objects, &error, "t", (uint64_t)pid))
		return fail("%s", error.message);
	if (call->json) {
		print_json(objects);
		return EXIT_SUCCESS;
	}

	count = json_object_array_length(objects);
	for (size_t i = 0; i < count; i++)
		print_object(json_object_array_get_idx(objects, i));
	printf("%zu object%s listed.\n", count, count == 1 ? "" : "s");
	return EXIT_SUCCESS;
}
