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

static struct site_history *note_hit(struct reports *reports, u32 site, u64 time_ns)
{
	struct site_history *history = table_get(&reports->sites, &site, sizeof(site));

	if (!history) {
		history = NEW(struct site_history);
		table_put(&reports->sites, &site, sizeof(site), history);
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

static enum totals totals_of_handler(const struct reports *reports, const struct tc_image *image,
				     u32 handler)
{
	return handler < image->counts[TC_SECTION_FUNCTIONS] ? reports->totals[handler] :
							       TOTALS_NONE;
}

/* Most traces never have a gap, and are spared the analysis. */
static enum totals totals_of(struct reports *reports, const struct bundle_site *site)
{
	const struct bundle *bundle = reports->config->bundle;
	bool is_first = !reports->knows_totals;
	struct tc_image image;

	if (is_first)
		reports->totals = bundle_find_totals(bundle);
	reports->knows_totals = true;
	if (!reports->totals || tc_image_open(bundle->image, bundle->image_size, &image))
		return TOTALS_NONE;
	for (size_t i = 0; is_first && i < bundle->sites.count; i++)
		if (bundle->sites.items[i].target != BUNDLE_NO_TARGET)
			reports->later_totals |=
				totals_of_handler(reports, &image, bundle->sites.items[i].handler);
	return site ? totals_of_handler(reports, &image, site->handler) : reports->later_totals;
}

static bool lacks_events(struct reports *reports, const struct bundle_site *site, u64 previous_ns,
			 u64 time_ns)
{
	const struct output_config *config = reports->config;
	const struct tc_ring_shared *shared =
		(const struct tc_ring_shared *)config->rings + TC_CONTROL_LANE(config->lanes);
	u64 first_ns = READ_ONCE(shared->first_gap_ns);

	if (!first_ns || first_ns > time_ns)
		return false;
	switch (totals_of(reports, site)) {
	case TOTALS_NONE:
		return false;
	case TOTALS_SINCE_LAST:
		return smp_load_acquire(&shared->is_in_gap) ||
		       READ_ONCE(shared->last_gap_ns) >= previous_ns;
	default:
		return true;
	}
}

u32 reports_judge(struct reports *reports, const struct lane_hit *hit, u32 lane)
{
	const struct bundle *bundle = reports->config->bundle;
	u32 number = hit->start->header.detail, flags = 0;
	const struct bundle_site *site =
		number < bundle->sites.count ? &bundle->sites.items[number] : NULL;
	u64 previous_ns = 0;

	if (site && lane == TC_REPORT_LANE(reports->config->lanes)) {
		struct site_history *history = note_hit(reports, number, hit->start->time_ns);

		flags = is_periodic(history, site) ? PRINT_PERIODIC : 0;
		previous_ns = history->previous_ns;
	}
	return flags |
	       (lacks_events(reports, site, previous_ns, hit->start->time_ns) ? PRINT_SAMPLED : 0);
}

void reports_release(struct reports *reports)
{
	table_release(&reports->sites, free);
	free(reports->totals);
}
