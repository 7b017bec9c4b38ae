// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * A bundle file, with or without the header that holds its checksum, and a bare program as a worker
 * returns it: each is refused with a reason, or is whole and consistent.
 */
#include "tests/fuzz/support/script.h"
#include "translator/bundle/file.h"

static void inspect(const struct bundle *bundle)
{
	VEC_FOR_EACH(target, &bundle->targets) {
		touch_text(target->name);
		touch_text(target->build_id);
	}
	VEC_FOR_EACH(site, &bundle->sites) {
		require(site->target == BUNDLE_NO_TARGET || site->target < bundle->targets.count);
		for (int i = 0; i < TC_SITE_TEXT_COUNT; i++)
			touch_text(site->texts[i]);
	}
	VEC_FOR_EACH(position, &bundle->positions) {
		touch_text(position->file);
		touch_text(position->source_line);
	}
}

/* Returns whether it was accepted. */
static bool try_program(const void *data, size_t size)
{
	AUTO(buffer_release) struct buffer again = {};
	struct error error = { "" };
	struct bundle *bundle;

	if (bundle_parse(data, size, &bundle, &error)) {
		require(*error.message);
		return false;
	}
	inspect(bundle);
	bundle_serialize(bundle, &again);
	bundle_free(bundle);
	require(!bundle_parse(again.data, again.size, &bundle, &error), "%s", error.message);
	bundle_free(bundle);
	return true;
}

static void try_file(typeof(bundle_file_parse) *parse, const void *data, size_t size)
{
	AUTO(bundle_file_freep) struct bundle_file *file = NULL;
	struct error error = { "" };

	if (parse(data, size, &file, &error)) {
		require(*error.message);
		return;
	}
	touch_text(file->script_name);
	VEC_FOR_EACH(entry, &file->entries) {
		require(try_program(entry->program, entry->program_size));
		require(file->guru || !entry->companion_size);
		require(!strchr(entry->build_id, '/'));
	}
}

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	try_file(bundle_file_parse, data, size);
	try_file(bundle_file_parse_body, data, size);
	try_program(data, size);
	return 0;
}
