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

/* In a note, which is otherwise empty. */
#define PROVEN_MARK "proven"
/* So many of a proven version's notes hold it back. Any other note counts as all of them. */
#define MAX_CRASHES 3

enum note_state { NOTE_NEW, NOTE_BEING_WRITTEN, NOTE_WRITTEN };

/* A file of either folder, or in `crashes` the files of that name from earlier boots. */
struct note {
	char *name;
	char text[sizeof(struct sha256_text)];
	enum note_state state;
	u64 end_ns;
	u32 crashes;
};

static void note_free(void *value)
{
	struct note *note = value;

	free(note->name);
	free(note);
}

static struct note *note_of(struct table *table, const char *name)
{
	struct note *note = table_get_name(table, name);

	if (!note) {
		note = NEW(struct note);
		note->name = xstrdup(name);
		table_put_name(table, name, note);
	}
	return note;
}

static int open_subfolder(int folder, const char *name)
{
	return openat(folder, name, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
}

static void set_text(struct note *note, const char *text)
{
	if (!strcmp(note->text, text))
		return;
	snprintf(note->text, sizeof(note->text), "%s", text);
	note->state = NOTE_NEW;
}

static bool remove_note(struct table *table, const char *name)
{
	struct note *note = table_remove(table, name, strlen(name));
	bool was_there = note;

	if (was_there)
		note_free(note);
	return was_there;
}

static void write_soon(struct probation *probation)
{
	probation->needs_writing = true;
	timer_fire_soon(&probation->timer);
}

struct writer {
	int drafts, folder, err;
};

/* A note that lost its text in a crash would hold a proven trace back. */
static void write_note(void *value, void *arg)
{
	const struct note *note = value;
	struct writer *writer = arg;
	ssize_t size = (ssize_t)strlen(note->text);

	if (note->state == NOTE_WRITTEN && !faccessat(writer->folder, note->name, F_OK, 0))
		return;

	AUTO(closep)
	int fd = openat(writer->drafts, DRAFT_NAME, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
	if (fd < 0 || write(fd, note->text, size) != size || fsync(fd) ||
	    renameat(writer->drafts, DRAFT_NAME, writer->folder, note->name))
		writer->err = -errno;
}

static bool is_noted(void *notes, const char *name)
{
	return table_get_name(notes, name);
}

/* Makes the folder hold just the notes. */
static int write_folder(int drafts, int folder, struct table *notes)
{
	struct writer writer = { drafts, folder, 0 };

	table_for_each(notes, write_note, &writer);
	folder_sweep(folder, is_noted, notes);
	return fsync(folder) ? -errno : writer.err;
}

static bool sweep_earlier_boot(void *arg, const char *boot_id)
{
	struct probation *probation = arg;
	AUTO(closep) int folder = open_subfolder(probation->armed, boot_id);

	if (strcmp(boot_id, probation->boot_id) != 0) {
		folder_sweep(folder, is_noted, &probation->crashes);
		fsync(folder);
	}
	return true;
}

/* In a worker, since a disk can take any time. */
static int write_notes(void *arg, struct worker *worker, struct error *error)
{
	struct probation *probation = arg;

	if (probation->armed < 0)
		return error_set(error, -EROFS, "the state folder could not be made");
	if (mkdirat(probation->armed, probation->boot_id, 0700) && errno != EEXIST)
		return -errno;

	AUTO(closep) int above = open_subfolder(probation->armed, "..");
	AUTO(closep) int folder = open_subfolder(probation->armed, probation->boot_id);
	if (folder < 0)
		return -errno;

	int proofs_err = write_folder(probation->proven, probation->proven, &probation->proofs);
	int err = write_folder(probation->armed, folder, &probation->notes);
	folder_sweep(probation->armed, sweep_earlier_boot, probation);
	return fsync(probation->armed) || fsync(above) ? -errno : err ?: proofs_err;
}

static void mark_being_written(void *value, void *arg)
{
	struct probation *probation = arg;
	struct note *note = value;

	if (note->state != NOTE_NEW)
		return;
	note->state = NOTE_BEING_WRITTEN;
	probation->needs_writing = true;
}

static void mark_written(void *value, void *arg)
{
	struct note *note = value;

	if (note->state == NOTE_BEING_WRITTEN)
		note->state = NOTE_WRITTEN;
}

/* A full or broken disk is when traces are wanted most, so they are armed all the same. */
static void on_written(void *arg, struct job_result *result)
{
	struct probation *probation = arg;

	if (result->code)
		log_warning(
			"Cannot note which traces are new, so a crash will not hold them back: %s",
			result->message);
	probation->writing = NULL;
	table_for_each(&probation->notes, mark_written, NULL);
	table_for_each(&probation->proofs, mark_written, NULL);
	probation->rewrite_ns = result->is_transient ? now_ns() + REWRITE_PAUSE_NS : 0;
	timer_fire_soon(&probation->timer);
	timer_fire_soon(probation->listener);
}

static void review(void *value, void *arg)
{
	struct probation *probation = arg;
	struct note *note = value;

	if (note->state == NOTE_NEW) {
		mark_being_written(note, probation);
	} else if (now_ns() >= note->end_ns) {
		probation_end(probation, note->name);
		timer_fire_soon(probation->listener);
	} else {
		timer_fire_by(&probation->timer, note->end_ns);
	}
}

static void advance(void *arg)
{
	static const struct job_type type = { "tracectl-note", write_notes, NULL, on_written };
	struct probation *probation = arg;

	if (probation->writing)
		return;
	table_for_each(&probation->notes, review, probation);
	table_for_each(&probation->proofs, mark_being_written, probation);
	if (probation->rewrite_ns && now_ns() >= probation->rewrite_ns)
		probation->needs_writing = true;
	else if (probation->rewrite_ns)
		timer_fire_by(&probation->timer, probation->rewrite_ns);
	if (!MOVE_OUT(probation->needs_writing, false))
		return;
	probation->writing =
		job_submit(probation->workers, &type, probation, JOB_URGENT, WRITE_TIME_LIMIT);
	job_lend_fd(probation->writing, probation->armed);
	job_lend_fd(probation->writing, probation->proven);
}

static bool begin_period(struct probation *probation, struct note *note)
{
	bool is_written = note->state == NOTE_WRITTEN;

	note->end_ns = is_written ? now_ns() + probation->period_ns : U64_MAX;
	timer_fire_by(&probation->timer, is_written ? note->end_ns : 0);
	return is_written;
}

static bool is_proven(const struct probation *probation, const char *name, const char *fingerprint)
{
	const struct note *proof = table_get_name(&probation->proofs, name);

	return proof && !strcmp(proof->text, fingerprint);
}

bool probation_begin(struct probation *probation, const char *name, const char *fingerprint)
{
	struct note *note = note_of(&probation->notes, name);

	set_text(note, is_proven(probation, name, fingerprint) ? PROVEN_MARK : "");
	return begin_period(probation, note);
}

void probation_end(struct probation *probation, const char *name)
{
	if (remove_note(&probation->notes, name))
		write_soon(probation);
}

void probation_pass(struct probation *probation, const char *name, const char *fingerprint)
{
	if (table_get_name(&probation->notes, name))
		return;
	if (remove_note(&probation->crashes, name) || !is_proven(probation, name, fingerprint)) {
		set_text(note_of(&probation->proofs, name), fingerprint);
		write_soon(probation);
	}
}

void probation_forget(struct probation *probation, const char *name)
{
	if (remove_note(&probation->proofs, name))
		write_soon(probation);
}

struct reader {
	struct probation *probation;
	int folder;
};

static struct note *read_note(const struct reader *reader, struct table *table, const char *name)
{
	AUTO(closep) int fd = openat(reader->folder, name, O_RDONLY | O_CLOEXEC);
	struct note *note = note_of(table, name);
	ssize_t size = read(fd, note->text, sizeof(note->text) - 1);

	note->text[max_t(ssize_t, size, 0)] = '\0';
	note->state = NOTE_WRITTEN;
	return note;
}

static bool read_proof(void *arg, const char *name)
{
	const struct reader *reader = arg;

	return read_note(reader, &reader->probation->proofs, name);
}

/* An earlier daemon of this boot left the note. */
static bool resume_note(void *arg, const char *name)
{
	const struct reader *reader = arg;

	return begin_period(reader->probation, read_note(reader, &reader->probation->notes, name));
}

static bool count_crash(void *arg, const char *name)
{
	const struct reader *reader = arg;
	struct note *note = read_note(reader, &reader->probation->crashes, name);

	note->crashes += strcmp(note->text, PROVEN_MARK) != 0 ? MAX_CRASHES : 1;
	return true;
}

static bool read_boot(void *arg, const char *boot_id)
{
	struct probation *probation = arg;
	AUTO(closep) int folder = open_subfolder(probation->armed, boot_id);
	struct reader reader = { probation, folder };

	if (!strcmp(boot_id, probation->boot_id)) {
		folder_sweep(folder, resume_note, &reader);
		return true;
	}
	folder_sweep(folder, count_crash, &reader);
	unlinkat(probation->armed, boot_id, AT_REMOVEDIR); /* if it is empty */
	return true;
}

void probation_init(struct probation *probation, struct workers *workers,
		    const struct folders *folders, u64 period_ns, struct timer *listener)
{
	sd_id128_t boot_id = SD_ID128_NULL;

	*probation = (struct probation){ .workers = workers,
					 .listener = listener,
					 .armed = folders->armed,
					 .proven = folders->proven,
					 .period_ns = period_ns };
	sd_id128_get_boot(&boot_id);
	sd_id128_to_string(boot_id, probation->boot_id);
	timer_init(&probation->timer, workers->event, advance, probation);
	folder_sweep(probation->proven, read_proof,
		     &(struct reader){ probation, probation->proven });
	folder_sweep(probation->armed, read_boot, probation);
}

void probation_release(struct probation *probation)
{
	job_cancel(probation->writing);
	timer_release(&probation->timer);
	table_release(&probation->notes, note_free);
	table_release(&probation->crashes, note_free);
	table_release(&probation->proofs, note_free);
}

bool probation_holds(const struct probation *probation, const char *name)
{
	const struct note *note = table_get_name(&probation->crashes, name);

	return note && note->crashes >= MAX_CRASHES;
}

/* The files go with the next writing, which any arming waits for. */
void probation_pardon(struct probation *probation, const char *name)
{
	if (*name)
		remove_note(&probation->crashes, name);
	else
		table_release(&probation->crashes, note_free);
	write_soon(probation);
}
