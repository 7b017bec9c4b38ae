// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/results/results.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "base/realtime.h"

#define EXPOSITION_PATH "/proc/systemtap/%s/__prometheus"
#define MAX_EXPOSITION (64U << 20)
#define GAPS_IN_CAVEATS 3 /* in words */

static int find_known_object(void *mapped_objects, u32 id, bool needs_lines,
			     struct symbolizer_object *ret)
{
	const struct mapped_object *mapped =
		table_get(&((struct mapped_objects *)mapped_objects)->by_id, &id, sizeof(id));

	if (!mapped)
		return -ENOENT;
	*ret = mapped_object_for_output(mapped);
	return 0;
}

static void describe_gap(struct dump *dump, const struct dump_gap *gap)
{
	struct utc_text since = format_utc(gap->since_usec);
	struct utc_text until =
		gap->until_usec ? format_utc(gap->until_usec) : (struct utc_text){ "now" };

	if (gap->one_in)
		dump_add_caveat(dump, "Sampled, down to 1 event in %u, from %s until %s.",
				gap->one_in, since.text, until.text);
	else
		dump_add_caveat(dump, "Disarmed from %s until %s.", since.text, until.text);
}

static void describe_gaps(struct dump *dump, const struct tc_gaps *gaps)
{
	if (gaps->count)
		dump_add_caveat(
			dump,
			"The counts are too low: over its CPU budget, the trace was sampled for %.1f s and disarmed for %.1f s.",
			(double)gaps->sampled_ns / 1e9, (double)gaps->disarmed_ns / 1e9);
	for (u64 i = gaps_first_kept(gaps); i < gaps->count; i++) {
		const struct tc_gap *kept = &gaps->latest[i % TC_KEPT_GAPS];
		struct dump_gap gap = { kept->start_ns / NSEC_PER_USEC,
					kept->end_ns / NSEC_PER_USEC, kept->one_in };

		VEC_PUSH_IN(&dump->arena, &dump->info.gaps, gap);
		if (i + GAPS_IN_CAVEATS >= gaps->count)
			describe_gap(dump, &gap);
	}
}

static bool is_sampled(const struct trace *trace)
{
	return trace->slot.gaps.count || trace->slot.skipped_budget;
}

static void describe_subject(struct dump *dump, const struct trace *trace)
{
	const struct tc_slot_info *slot = &trace->slot;
	struct dump_trace_info *info = &dump->info;

	info->name = trace->name;
	info->time_usec = realtime_usec();
	info->hits = slot->hits;
	info->errors = slot->errors;
	info->lost = slot->skipped_reentry + slot->skipped_lock + slot->missed_returns +
		     slot->skipped_budget;
	info->is_sampled = is_sampled(trace);
	describe_gaps(dump, &slot->gaps);
	if (info->is_sampled && !slot->gaps.count)
		dump_add_caveat(
			dump,
			"The counts are too low: hits in interrupts or of perf events were throttled.");
	if (slot->in_flight_drops)
		dump_add_caveat(
			dump,
			"What was in flight between probes was dropped %llu times, after missed events.",
			slot->in_flight_drops);
	if (slot->unpaired)
		dump_add_caveat(dump, "%llu values are left out, as their first event was missed.",
				slot->unpaired);
	if (info->lost)
		dump_add_caveat(dump, "%llu events did not run their handlers.", info->lost);
	if (info->errors)
		dump_add_caveat(dump, "%llu handlers ended in an error.", info->errors);
}

int results_init(struct results *results, struct trace *trace, struct error *error)
{
	const struct output_host host = { .find_object = find_known_object,
					  .arg = &trace->set->mapped_objects };
	int err = dump_init(&results->dump, trace->bundle, &host, error);

	results->records = (struct iovec){};
	describe_subject(&results->dump, trace);
	return err;
}

void results_release(struct results *results)
{
	dump_release(&results->dump);
	if (results->records.iov_len)
		munmap(results->records.iov_base, results->records.iov_len);
}

int results_copy(const struct results *results, const struct trace *trace, struct error *error)
{
	struct tc_dump_request request = { .slot = trace->slot.id };
	int fd;

	if (dump_selected_set(&results->dump, &request.globals))
		request.flags |= TC_DUMP_WITH_STACKS;
	fd = module_open_dump(&request);
	if (fd < 0)
		return error_set(error, fd, "cannot read the globals of trace '%s': %s",
				 trace->name,
				 fd == -ENOENT ? "it has ended" :
				 fd == -EBUSY  ? "a handler kept them locked" :
						 strerror(-fd));
	return fd;
}

int results_load(struct results *results, int fd, struct error *error)
{
	struct stat status;
	void *data = NULL;

	if (fstat(fd, &status) < 0 ||
	    (status.st_size &&
	     (data = mmap(NULL, status.st_size, PROT_READ, MAP_PRIVATE, fd, 0)) == MAP_FAILED))
		return error_set(error, -errno, "cannot map the copy of the globals: %m");
	results->records = (struct iovec){ data, status.st_size };
	return dump_load(&results->dump, data, status.st_size, error);
}

int results_open_exposition(const struct trace *trace)
{
	AUTO(freep) char *path = xasprintf(EXPOSITION_PATH, trace->name);
	int fd = open(path, O_RDONLY | O_CLOEXEC);

	return fd < 0 ? -errno : fd;
}

int results_add_exposition(const struct trace *trace, int fd, struct metrics *to, u64 *left_out,
			   struct error *error)
{
	AUTO(buffer_release) struct buffer text = {};
	int err = fd < 0 ? fd : buffer_read_fd(&text, fd, MAX_EXPOSITION);

	if (err == -ENOENT)
		return 0;
	if (err)
		return error_set(
			error, err,
			"the prometheus probe of trace '%s' failed (%s); its log may say why",
			trace->name, strerror(-err));
	to->is_sampled = is_sampled(trace);
	*left_out += metrics_add_exposition(to, trace->name, buffer_text(&text));
	return 0;
}

char *results_global_names(const struct trace *trace)
{
	AUTO(dump_release) struct dump dump = {};
	struct buffer names = {};

	if (trace->bundle && !dump_init(&dump, trace->bundle, &(struct output_host){}, NULL))
		VEC_FOR_EACH(global, &dump.globals)
			if (!global->is_of_library)
				buffer_printf(&names, "%s%s", names.size ? " " : "", global->name);
	return names.data;
}
