// SPDX-License-Identifier: GPL-2.0-or-later
#include "translator/dataflow/run_image.h"

#include "translator/dataflow/in_flight.h"

static bool can_wait(enum tc_site_kind kind)
{
	return kind == TC_SITE_TIMER || kind == TC_SITE_PROCFS;
}

void bundle_copy_image_to_run(const struct bundle *bundle, struct buffer *to)
{
	struct tc_image image;

	buffer_add(to, bundle->image, bundle->image_size);
	/* The host says what is wrong with it. */
	if (tc_image_open(to->data, to->size, &image))
		return;

	struct tc_function *functions = (struct tc_function *)image.functions;
	u32 count = image.counts[TC_SECTION_FUNCTIONS];

	VEC_FOR_EACH(site, &bundle->sites)
		if (site->handler < count && can_wait(site->kind))
			functions[site->handler].flags |= TC_FUNCTION_PREEMPTIBLE;
	VEC_FOR_EACH(site, &bundle->sites)
		if (site->handler < count && site->kind > TC_SITE_ERROR && !can_wait(site->kind))
			functions[site->handler].flags |= TC_FUNCTION_EVENTS;
	bundle_mark_in_flight(bundle, &image);
}
