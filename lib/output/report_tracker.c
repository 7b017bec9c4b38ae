// SPDX-License-Identifier: GPL-2.0-or-later
#include "lib/output/report_tracker.h"

#include "lib/output/hit_printer.h"
#include "translator/dataflow/totals.h"

/* A faster timer samples rather than reports, and is free of the log rate once a second. */
#define SHORTEST_PERIOD_NS (100 * NSEC_PER_MSEC)

struct site_history {
	u64 latest_ns, previous_ns; /* its hits */
	u64 unlimited_ns;	    /* the last that was free of the log rate */
};

static struct site_history *note_hit(struct report_tracker *tracker, u32 site, u64 time_ns)
{
	struct site_history *history = table_get(&tracker->sites, &site, sizeof(site));

	if (!history) {
		history = NEW(struct site_history);
		table_put(&tracker->sites, &site, sizeof(site), history);
	}
	if (time_ns != history->latest_ns) {
		history->previous_ns = history->latest_ns;
		history->latest_ns = time_ns;
	}
	return history;
}

static bool is_periodic(struct site_history *history, const struct bundle_site *site)
{
	if ((site->kind == TC_SITE_TIMER && site->period_ns >= SHORTEST_PERIOD_NS) ||
	    history->latest_ns - history->unlimited_ns >= NSEC_PER_SEC)
		history->unlimited_ns = history->latest_ns;
	return history->unlimited_ns == history->latest_ns;
}

static enum totals totals_of_handler(const struct report_tracker *tracker,
				     const struct tc_image *image, u32 handler)
{
	return handler < image->counts[TC_SECTION_FUNCTIONS] ? tracker->totals[handler] :
							       TOTALS_NONE;
}

/* Most traces never have a gap, and are spared the analysis. */
static enum totals totals_of(struct report_tracker *tracker, const struct bundle_site *site)
{
	const struct bundle *bundle = tracker->config->bundle;
	bool is_first = !tracker->knows_totals;
	struct tc_image image;

	if (is_first)
		tracker->totals = bundle_find_totals(bundle);
	tracker->knows_totals = true;
	if (!tracker->totals || tc_image_open(bundle->image, bundle->image_size, &image))
		return TOTALS_NONE;
	for (size_t i = 0; is_first && i < bundle->sites.count; i++)
		if (bundle->sites.items[i].target != BUNDLE_NO_TARGET)
			tracker->later_totals |=
				totals_of_handler(tracker, &image, bundle->sites.items[i].handler);
	return site ? totals_of_handler(tracker, &image, site->handler) : tracker->later_totals;
}

static bool lacks_events(struct report_tracker *tracker, const struct bundle_site *site,
			 u64 previous_ns, u64 time_ns)
{
	const struct output_config *config = tracker->config;
	const struct tc_ring_shared *shared =
		(const struct tc_ring_shared *)config->rings + TC_CONTROL_LANE(config->lanes);
	u64 first_ns = READ_ONCE(shared->first_gap_ns);

	if (!first_ns || first_ns > time_ns)
		return false;
	switch (totals_of(tracker, site)) {
	case TOTALS_NONE:
		return false;
	case TOTALS_SINCE_LAST:
		return smp_load_acquire(&shared->is_in_gap) ||
		       READ_ONCE(shared->last_gap_ns) >= previous_ns;
	default:
		return true;
	}
}

u32 report_tracker_flags(struct report_tracker *tracker, const struct hit_records *hit, u32 lane)
{
	const struct bundle *bundle = tracker->config->bundle;
	u32 number = hit->start->header.detail, flags = 0;
	const struct bundle_site *site =
		number < bundle->sites.count ? &bundle->sites.items[number] : NULL;
	u64 previous_ns = 0;

	if (site && lane == TC_REPORT_LANE(tracker->config->lanes)) {
		struct site_history *history = note_hit(tracker, number, hit->start->time_ns);

		flags = is_periodic(history, site) ? PRINT_PERIODIC : 0;
		previous_ns = history->previous_ns;
	}
	return flags |
	       (lacks_events(tracker, site, previous_ns, hit->start->time_ns) ? PRINT_SAMPLED : 0);
}

void report_tracker_release(struct report_tracker *tracker)
{
	table_release(&tracker->sites, free);
	free(tracker->totals);
}
