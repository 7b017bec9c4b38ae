// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/reconcile/crash_guard.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <systemd/sd-id128.h>

#include "base/cleanup.h"
#include "base/sha256.h"
#include "daemon/loop/log.h"

#define WRITE_TIME_LIMIT 10
#define REWRITE_PAUSE_NS (30 * NSEC_PER_SEC)
#define DRAFT_NAME ".draft"

/* In a marker, which is otherwise empty. */
#define PROVEN_MARK "proven"
/* So many of a proven version's markers hold it back. Any other marker counts as all of them. */
#define MAX_CRASHES 3

enum marker_state { MARKER_NEW, MARKER_BEING_WRITTEN, MARKER_WRITTEN };

/* A file of either folder, or in `crashes` the files of that name from earlier boots. */
struct marker {
	char *name;
	char text[sizeof(struct sha256_text)];
	enum marker_state state;
	u64 end_ns;
	u32 crashes;
};

static void marker_free(void *value)
{
	struct marker *marker = value;

	free(marker->name);
	free(marker);
}

static struct marker *marker_of(struct table *table, const char *name)
{
	struct marker *marker = table_get_name(table, name);

	if (!marker) {
		marker = NEW(struct marker);
		marker->name = xstrdup(name);
		table_put_name(table, name, marker);
	}
	return marker;
}

static int open_subfolder(int folder, const char *name)
{
	return openat(folder, name, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
}

static void set_text(struct marker *marker, const char *text)
{
	if (!strcmp(marker->text, text))
		return;
	snprintf(marker->text, sizeof(marker->text), "%s", text);
	marker->state = MARKER_NEW;
}

static bool remove_marker(struct table *table, const char *name)
{
	struct marker *marker = table_remove(table, name, strlen(name));
	bool was_there = marker;

	if (was_there)
		marker_free(marker);
	return was_there;
}

static void write_soon(struct crash_guard *guard)
{
	guard->needs_writing = true;
	timer_fire_soon(&guard->timer);
}

struct writer {
	int drafts, folder, err;
};

/* A marker that lost its text in a crash would hold a proven trace back. */
static void write_marker(void *value, void *arg)
{
	const struct marker *marker = value;
	struct writer *writer = arg;
	ssize_t size = (ssize_t)strlen(marker->text);

	if (marker->state == MARKER_WRITTEN && !faccessat(writer->folder, marker->name, F_OK, 0))
		return;

	AUTO(closep)
	int fd = openat(writer->drafts, DRAFT_NAME, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
	if (fd < 0 || write(fd, marker->text, size) != size || fsync(fd) ||
	    renameat(writer->drafts, DRAFT_NAME, writer->folder, marker->name))
		writer->err = -errno;
}

static bool has_marker(void *markers, const char *name)
{
	return table_get_name(markers, name);
}

/* Makes the folder hold just the markers. */
static int write_folder(int drafts, int folder, struct table *markers)
{
	struct writer writer = { drafts, folder, 0 };

	table_for_each(markers, write_marker, &writer);
	folder_sweep(folder, has_marker, markers);
	return fsync(folder) ? -errno : writer.err;
}

static bool sweep_earlier_boot(void *arg, const char *boot_id)
{
	struct crash_guard *guard = arg;
	AUTO(closep) int folder = open_subfolder(guard->armed, boot_id);

	if (strcmp(boot_id, guard->boot_id) != 0) {
		folder_sweep(folder, has_marker, &guard->crashes);
		fsync(folder);
	}
	return true;
}

/* In a worker, since a disk can take any time. */
static int write_markers(void *arg, struct worker *worker, struct error *error)
{
	struct crash_guard *guard = arg;

	if (guard->armed < 0)
		return error_set(error, -EROFS, "the state directory could not be made");
	if (mkdirat(guard->armed, guard->boot_id, 0700) && errno != EEXIST)
		return -errno;

	AUTO(closep) int above = open_subfolder(guard->armed, "..");
	AUTO(closep) int folder = open_subfolder(guard->armed, guard->boot_id);
	if (folder < 0)
		return -errno;

	int proofs_err = write_folder(guard->proven, guard->proven, &guard->proofs);
	int err = write_folder(guard->armed, folder, &guard->markers);
	folder_sweep(guard->armed, sweep_earlier_boot, guard);
	return fsync(guard->armed) || fsync(above) ? -errno : err ?: proofs_err;
}

static void mark_being_written(void *value, void *arg)
{
	struct crash_guard *guard = arg;
	struct marker *marker = value;

	if (marker->state != MARKER_NEW)
		return;
	marker->state = MARKER_BEING_WRITTEN;
	guard->needs_writing = true;
}

static void mark_written(void *value, void *arg)
{
	struct marker *marker = value;

	if (marker->state == MARKER_BEING_WRITTEN)
		marker->state = MARKER_WRITTEN;
}

/* A full or broken disk is when traces are wanted most, so they are armed all the same. */
static void on_written(void *arg, struct job_result *result)
{
	struct crash_guard *guard = arg;

	if (result->code)
		log_warning(
			"Cannot note which traces are new, so a crash will not hold them back: %s",
			result->message);
	guard->writing = NULL;
	table_for_each(&guard->markers, mark_written, NULL);
	table_for_each(&guard->proofs, mark_written, NULL);
	guard->rewrite_ns = result->is_transient ? now_ns() + REWRITE_PAUSE_NS : 0;
	timer_fire_soon(&guard->timer);
	timer_fire_soon(guard->listener);
}

static void review(void *value, void *arg)
{
	struct crash_guard *guard = arg;
	struct marker *marker = value;

	if (marker->state == MARKER_NEW) {
		mark_being_written(marker, guard);
	} else if (now_ns() >= marker->end_ns) {
		crash_guard_end(guard, marker->name);
		timer_fire_soon(guard->listener);
	} else {
		timer_fire_by(&guard->timer, marker->end_ns);
	}
}

static void advance(void *arg)
{
	static const struct job_type type = { "tracectl-note", write_markers, NULL, on_written };
	struct crash_guard *guard = arg;

	if (guard->writing)
		return;
	table_for_each(&guard->markers, review, guard);
	table_for_each(&guard->proofs, mark_being_written, guard);
	if (guard->rewrite_ns && now_ns() >= guard->rewrite_ns)
		guard->needs_writing = true;
	else if (guard->rewrite_ns)
		timer_fire_by(&guard->timer, guard->rewrite_ns);
	if (!MOVE_OUT(guard->needs_writing, false))
		return;
	guard->writing = job_submit(guard->workers, &type, guard, JOB_URGENT, WRITE_TIME_LIMIT);
	job_lend_fd(guard->writing, guard->armed);
	job_lend_fd(guard->writing, guard->proven);
}

static bool begin_period(struct crash_guard *guard, struct marker *marker)
{
	bool is_written = marker->state == MARKER_WRITTEN;

	marker->end_ns = is_written ? now_ns() + guard->period_ns : U64_MAX;
	timer_fire_by(&guard->timer, is_written ? marker->end_ns : 0);
	return is_written;
}

static bool is_proven(const struct crash_guard *guard, const char *name, const char *fingerprint)
{
	const struct marker *proof = table_get_name(&guard->proofs, name);

	return proof && !strcmp(proof->text, fingerprint);
}

bool crash_guard_begin(struct crash_guard *guard, const char *name, const char *fingerprint)
{
	struct marker *marker = marker_of(&guard->markers, name);

	set_text(marker, is_proven(guard, name, fingerprint) ? PROVEN_MARK : "");
	return begin_period(guard, marker);
}

void crash_guard_end(struct crash_guard *guard, const char *name)
{
	if (remove_marker(&guard->markers, name))
		write_soon(guard);
}

void crash_guard_mark_proven(struct crash_guard *guard, const char *name, const char *fingerprint)
{
	if (table_get_name(&guard->markers, name))
		return;
	if (remove_marker(&guard->crashes, name) || !is_proven(guard, name, fingerprint)) {
		set_text(marker_of(&guard->proofs, name), fingerprint);
		write_soon(guard);
	}
}

void crash_guard_forget(struct crash_guard *guard, const char *name)
{
	if (remove_marker(&guard->proofs, name))
		write_soon(guard);
}

struct reader {
	struct crash_guard *guard;
	int folder;
};

static struct marker *read_marker(const struct reader *reader, struct table *table,
				  const char *name)
{
	AUTO(closep) int fd = openat(reader->folder, name, O_RDONLY | O_CLOEXEC);
	struct marker *marker = marker_of(table, name);
	ssize_t size = read(fd, marker->text, sizeof(marker->text) - 1);

	marker->text[max_t(ssize_t, size, 0)] = '\0';
	marker->state = MARKER_WRITTEN;
	return marker;
}

static bool read_proof(void *arg, const char *name)
{
	const struct reader *reader = arg;

	return read_marker(reader, &reader->guard->proofs, name);
}

/* An earlier daemon of this boot left the marker. */
static bool resume_marker(void *arg, const char *name)
{
	const struct reader *reader = arg;

	return begin_period(reader->guard, read_marker(reader, &reader->guard->markers, name));
}

static bool count_crash(void *arg, const char *name)
{
	const struct reader *reader = arg;
	struct marker *marker = read_marker(reader, &reader->guard->crashes, name);

	marker->crashes += strcmp(marker->text, PROVEN_MARK) != 0 ? MAX_CRASHES : 1;
	return true;
}

static bool read_boot(void *arg, const char *boot_id)
{
	struct crash_guard *guard = arg;
	AUTO(closep) int folder = open_subfolder(guard->armed, boot_id);
	struct reader reader = { guard, folder };

	if (!strcmp(boot_id, guard->boot_id)) {
		folder_sweep(folder, resume_marker, &reader);
		return true;
	}
	folder_sweep(folder, count_crash, &reader);
	unlinkat(guard->armed, boot_id, AT_REMOVEDIR); /* if it is empty */
	return true;
}

void crash_guard_init(struct crash_guard *guard, struct workers *workers,
		      const struct folders *folders, u64 period_ns, struct timer *listener)
{
	sd_id128_t boot_id = SD_ID128_NULL;

	*guard = (struct crash_guard){ .workers = workers,
				       .listener = listener,
				       .armed = folders->armed,
				       .proven = folders->proven,
				       .period_ns = period_ns };
	sd_id128_get_boot(&boot_id);
	sd_id128_to_string(boot_id, guard->boot_id);
	timer_init(&guard->timer, workers->event, advance, guard);
	folder_sweep(guard->proven, read_proof, &(struct reader){ guard, guard->proven });
	folder_sweep(guard->armed, read_boot, guard);
}

void crash_guard_release(struct crash_guard *guard)
{
	job_cancel(guard->writing);
	timer_release(&guard->timer);
	table_release(&guard->markers, marker_free);
	table_release(&guard->crashes, marker_free);
	table_release(&guard->proofs, marker_free);
}

bool crash_guard_holds(const struct crash_guard *guard, const char *name)
{
	const struct marker *marker = table_get_name(&guard->crashes, name);

	return marker && marker->crashes >= MAX_CRASHES;
}

/* The files go with the next writing, which any arming waits for. */
void crash_guard_lift_hold(struct crash_guard *guard, const char *name)
{
	if (*name)
		remove_marker(&guard->crashes, name);
	else
		table_release(&guard->crashes, marker_free);
	write_soon(guard);
}
