// SPDX-License-Identifier: GPL-2.0-or-later
/* `tracectl logs`: a trace's entries, straight from the journal. It needs no daemon. */
#include <systemd/sd-journal.h>
#include <time.h>

#include "base/cleanup.h"
#include "ctl/cli/message.h"
#include "ctl/cli/options.h"
#include "ctl/verbs/verbs.h"
#include "lib/output/journal_sink.h"

#define RECENT_ENTRIES 5

/* Returns the value, which the caller frees, or NULL. */
static char *read_field(sd_journal *journal, const char *name)
{
	size_t prefix = strlen(name) + 1, size;
	const void *data;

	if (sd_journal_get_data(journal, name, &data, &size) < 0 || size < prefix)
		return NULL;
	return xasprintf("%.*s", (int)(size - prefix), (const char *)data + prefix);
}

static void print_field(sd_journal *journal, const char *before, const char *name,
			const char *after)
{
	AUTO(freep) char *value = read_field(journal, name);

	if (!value)
		return;
	fputs(before, stdout);
	print_foreign(value, strlen(value), strcmp(name, "MESSAGE") == 0 ? "\t\n" : "");
	fputs(after, stdout);
}

/* When the probe fired, or else when the entry was logged. */
static void print_time(sd_journal *journal)
{
	AUTO(freep) char *fired = read_field(journal, "TRACE_TIME");
	uint64_t microseconds = fired ? strtoull(fired, NULL, 10) : 0;
	char date[64] = "";
	struct tm local;
	time_t seconds;

	if (!microseconds)
		sd_journal_get_realtime_usec(journal, &microseconds);
	seconds = (time_t)(microseconds / 1000000);
	if (localtime_r(&seconds, &local))
		strftime(date, sizeof(date), "%b %d %T", &local);
	printf("%s.%06u ", date, (unsigned int)(microseconds % 1000000));
}

/* A stack gets a heading, so that its frames keep their shape. */
static void print_entry(sd_journal *journal)
{
	AUTO(freep) char *count = read_field(journal, "TRACE_COUNT");
	AUTO(freep) char *pid = read_field(journal, "TRACE_PID");
	AUTO(freep) char *sampled = read_field(journal, "TRACE_SAMPLED");

	print_time(journal);
	if (sampled)
		fputs("[sampled] ", stdout);
	if (count) {
		if (pid && strcmp(pid, "0") != 0) {
			print_field(journal, "", "TRACE_COMM", "");
			print_field(journal, "[", "TRACE_PID", "] ");
		}
		print_field(journal, "", "TRACE_PROBE", "");
		if (strcmp(count, "1") != 0)
			print_field(journal, ", ", "TRACE_COUNT", " times");
		printf(":\n");
	}
	print_field(journal, "", "MESSAGE", "");
	putchar('\n');
}

/* Anyone can log any field, but journald alone sets _UID. */
static int open_entries(const char *name, sd_journal **ret)
{
	AUTO(freep) char *by_name = xasprintf("TRACE_NAME=%s", name);
	const char *matches[] = { by_name, "SYSLOG_IDENTIFIER=" JOURNAL_IDENTIFIER, "_UID=0" };
	int err = sd_journal_open(ret, SD_JOURNAL_LOCAL_ONLY | SD_JOURNAL_SYSTEM);

	for (size_t i = 0; i < ARRAY_SIZE(matches) && err >= 0; i++)
		err = sd_journal_add_match(*ret, matches[i], 0);
	return err < 0 ? err : sd_journal_set_data_threshold(*ret, 0);
}

/* Leaves the journal before its last count entries. */
static int seek_to_last(sd_journal *journal, u64 count)
{
	int skipped = sd_journal_seek_tail(journal);

	if (skipped >= 0)
		skipped = sd_journal_previous_skip(journal, count + 1);
	if (skipped < 0)
		return skipped;
	return (u64)skipped > count ? 0 : sd_journal_seek_head(journal);
}

/* Returns how many there were, or a negative errno. */
static long print_entries(sd_journal *journal)
{
	long count = 0;
	int err;

	for (; (err = sd_journal_next(journal)) > 0 && !ferror(stdout); count++)
		print_entry(journal);
	return err < 0 ? err : count;
}

/* Leaves the journal after the entry that cursor names, or at its head if that is NULL. */
static int seek_after(sd_journal *journal, const char *cursor)
{
	int result;

	if (!cursor)
		return sd_journal_seek_head(journal);
	result = sd_journal_seek_cursor(journal, cursor);
	if (result >= 0)
		result = sd_journal_next(journal);
	if (result <= 0 || sd_journal_test_cursor(journal, cursor) > 0)
		return result;
	/* That entry has been vacuumed, and this one is still to be read. */
	return sd_journal_seek_cursor(journal, cursor);
}

/*
 * journald counts an entry before it indexes the fields. A reader that looks in between finds no
 * match, and libsystemd then skips the file until the count changes again. A seek makes it look.
 */
static long follow(sd_journal *journal)
{
	AUTO(freep) char *cursor = NULL;
	long result = 0;
	char *newer;

	while (result >= 0 && !fflush(stdout) && !ferror(stdout)) {
		if (sd_journal_get_cursor(journal, &newer) >= 0) {
			free(cursor);
			cursor = newer;
		}
		result = sd_journal_wait(journal, UINT64_MAX);
		if (result >= 0)
			result = seek_after(journal, cursor);
		if (result >= 0)
			result = print_entries(journal);
	}
	return result;
}

void print_recent_entries(const char *name, unsigned long long since_usec)
{
	AUTO(sd_journal_closep) sd_journal *journal = NULL;
	const char *separator = "\n";
	uint64_t logged_usec;

	if (open_entries(name, &journal) < 0 || seek_to_last(journal, RECENT_ENTRIES) < 0)
		return;
	while (sd_journal_next(journal) > 0) {
		if (sd_journal_get_realtime_usec(journal, &logged_usec) < 0 ||
		    logged_usec < since_usec)
			continue;
		fputs(MOVE_OUT(separator, ""), stdout);
		print_entry(journal);
	}
}

int verb_logs(const struct invocation *call)
{
	AUTO(sd_journal_closep) sd_journal *journal = NULL;
	const char *name = call->operands[0];
	u64 last = U64_MAX;
	struct error error;
	long result;

	if (call->lines && parse_number("-n", call->lines, 0, INT_MAX - 1, &last, &error))
		return fail("%s", error.message);

	result = open_entries(name, &journal);
	if (result >= 0 && call->follow)
		result = sd_journal_get_fd(journal);
	if (result >= 0 && call->lines)
		result = seek_to_last(journal, last);
	if (result >= 0)
		result = print_entries(journal);
	if (result >= 0 && call->follow)
		result = follow(journal);

	if (result < 0)
		return fail("cannot read the journal: %s", strerror((int)-result));
	if (!result && last && !call->follow)
		return fail("the journal has no entries for a trace named '%s'%s", name,
			    geteuid() ? "; only root and the group systemd-journal may read them" :
					"");
	return EXIT_SUCCESS;
}
