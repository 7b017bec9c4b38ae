// SPDX-License-Identifier: GPL-2.0-or-later
/* What a worker says that it has translated: refused with a reason, or whole and consistent. */
#include "tests/fuzz/support/script.h"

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

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	AUTO(buffer_release) struct buffer again = {};
	struct error error = { "" };
	struct bundle *bundle;

	if (bundle_parse(data, size, &bundle, &error)) {
		require(*error.message);
		return 0;
	}
	inspect(bundle);
	bundle_serialize(bundle, &again);
	bundle_free(bundle);
	require(!bundle_parse(again.data, again.size, &bundle, &error), "%s", error.message);
	bundle_free(bundle);
	return 0;
}
