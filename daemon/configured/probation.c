// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/configured/probation.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <systemd/sd-id128.h>

#include "base/cleanup.h"
#include "daemon/host/folders.h"
#include "daemon/loop/log.h"

#define WRITE_TIME_LIMIT 10

enum note_state { NOTE_NEW, NOTE_BEING_WRITTEN, NOTE_WRITTEN };

struct note {
	char *name;
	enum note_state state;
	u64 end_ns;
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

struct writer {
	int folder, err;
};

static void write_note(void *value, void *arg)
{
	const struct note *note = value;
	struct writer *writer = arg;

	if (note->state == NOTE_WRITTEN)
		return;

	AUTO(closep)
	int fd = openat(writer->folder, note->name, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
	if (fd < 0 || fsync(fd))
		writer->err = -errno;
}

static bool is_noted(void *notes, const char *name)
{
	return table_get_name(notes, name);
}

/* In a worker, since a disk can take any time. Makes this boot's folder hold just the notes. */
static int write_notes(void *arg, struct worker *worker, struct error *error)
{
	struct probation *probation = arg;

	if (mkdirat(probation->folder, probation->boot_id, 0700) && errno != EEXIST)
		return -errno;

	AUTO(closep) int above = open_subfolder(probation->folder, "..");
	AUTO(closep) int folder = open_subfolder(probation->folder, probation->boot_id);
	struct writer writer = { folder, 0 };
	if (folder < 0)
		return -errno;
	table_for_each(&probation->notes, write_note, &writer);
	folder_sweep(folder, is_noted, &probation->notes);
	return fsync(folder) || fsync(probation->folder) || fsync(above) ? -errno : writer.err;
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
	timer_fire_soon(&probation->timer);
	timer_fire_soon(probation->listener);
}

static void review(void *value, void *arg)
{
	struct probation *probation = arg;
	struct note *note = value;

	if (note->state == NOTE_NEW) {
		note->state = NOTE_BEING_WRITTEN;
		probation->needs_writing = true;
	} else if (now_ns() >= note->end_ns) {
		probation_end(probation, note->name);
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
	if (!MOVE_OUT(probation->needs_writing, false))
		return;
	probation->writing =
		job_submit(probation->workers, &type, probation, JOB_URGENT, WRITE_TIME_LIMIT);
	job_lend_fd(probation->writing, probation->folder);
}

bool probation_begin(struct probation *probation, const char *name)
{
	struct note *note = note_of(&probation->notes, name);
	bool is_written = note->state == NOTE_WRITTEN;

	note->end_ns = is_written ? now_ns() + probation->period_ns : U64_MAX;
	timer_fire_by(&probation->timer, is_written ? note->end_ns : 0);
	return is_written;
}

void probation_end(struct probation *probation, const char *name)
{
	struct note *note = table_remove(&probation->notes, name, strlen(name));

	if (!note)
		return;
	note_free(note);
	probation->needs_writing = true;
	timer_fire_soon(&probation->timer);
}

/* An earlier daemon of this boot left the note. */
static bool resume_note(void *arg, const char *name)
{
	struct probation *probation = arg;

	note_of(&probation->notes, name)->state = NOTE_WRITTEN;
	return probation_begin(probation, name);
}

static bool hold(void *held, const char *name)
{
	return note_of(held, name);
}

static bool read_boot(void *arg, const char *boot_id)
{
	struct probation *probation = arg;
	AUTO(closep) int folder = open_subfolder(probation->folder, boot_id);

	if (!strcmp(boot_id, probation->boot_id)) {
		folder_sweep(folder, resume_note, probation);
		return true;
	}
	folder_sweep(folder, hold, &probation->held);
	unlinkat(probation->folder, boot_id, AT_REMOVEDIR); /* if it is empty */
	return true;
}

void probation_init(struct probation *probation, struct workers *workers, int folder, u64 period_ns,
		    struct timer *listener)
{
	sd_id128_t boot_id = SD_ID128_NULL;

	*probation = (struct probation){
		.workers = workers, .listener = listener, .folder = folder, .period_ns = period_ns
	};
	sd_id128_get_boot(&boot_id);
	sd_id128_to_string(boot_id, probation->boot_id);
	timer_init(&probation->timer, workers->event, advance, probation);
	folder_sweep(folder, read_boot, probation);
}

void probation_release(struct probation *probation)
{
	job_cancel(probation->writing);
	timer_release(&probation->timer);
	table_release(&probation->notes, note_free);
	table_release(&probation->held, note_free);
}

bool probation_holds(const struct probation *probation, const char *name)
{
	return table_get_name(&probation->held, name);
}

struct pardon {
	struct probation *probation;
	const char *name;
	int folder, err;
};

static bool pardon_note(void *arg, const char *name)
{
	struct pardon *pardon = arg;

	if (*pardon->name && strcmp(pardon->name, name) != 0)
		return true;
	if (unlinkat(pardon->folder, name, 0)) {
		pardon->err = -errno;
		return true;
	}

	struct note *note = table_remove(&pardon->probation->held, name, strlen(name));
	if (note)
		note_free(note);
	return true;
}

static bool pardon_in_boot(void *arg, const char *boot_id)
{
	struct pardon *pardon = arg;
	AUTO(closep) int folder = open_subfolder(pardon->probation->folder, boot_id);

	pardon->folder = folder;
	if (strcmp(boot_id, pardon->probation->boot_id) != 0)
		folder_sweep(folder, pardon_note, pardon);
	return true;
}

int probation_pardon(struct probation *probation, const char *name)
{
	struct pardon pardon = { probation, name, -1, 0 };

	folder_sweep(probation->folder, pardon_in_boot, &pardon);
	return pardon.err;
}
