// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/loop/log.h"

#include "base/cleanup.h"
#include "daemon/loop/timer.h"

#define LAST_MOMENT_NS NSEC_PER_SEC

static struct journal_writer writer;
static struct timer retry;
static pid_t loop_pid; /* 0 while there is no loop */
static u64 reported_lost;

static void add_common_fields(struct buffer *entry, int priority, const char *identifier,
			      const char *message)
{
	journal_entry_add(entry, "PRIORITY=%d", priority);
	journal_entry_add(entry, "SYSLOG_IDENTIFIER=%s", identifier);
	journal_entry_add_text(entry, "MESSAGE", message, strlen(message), "\t\n");
}

static void report_losses(void)
{
	AUTO(buffer_release) struct buffer entry = {};
	u64 count = writer.lost_weight - reported_lost;
	AUTO(freep)
	char *message = xasprintf("%llu entries were dropped while journald took none", count);

	add_common_fields(&entry, LOG_WARNING, "tracectld", message);
	journal_entry_add(&entry, "TRACE_DROPPED=%llu", count);
	if (journal_writer_put(&writer, &entry, 0))
		reported_lost += count;
}

void log_flush(void)
{
	if (journal_writer_flush(&writer) == U64_MAX && writer.lost_weight > reported_lost)
		report_losses();
	if (loop_pid && journal_writer_backlog(&writer))
		timer_fire_by(&retry, journal_writer_flush(&writer));
}

static void on_retry(void *unused)
{
	log_flush();
}

/* Without the loop, as in a worker, there is no later. */
static void send_entry(struct buffer *entry)
{
	if (loop_pid == getpid()) {
		journal_writer_put(&writer, entry, 1);
		log_flush();
	} else {
		AUTO(journal_writer_release) struct journal_writer own = {};

		journal_writer_put(&own, entry, 1);
		journal_writer_wait(&own, LAST_MOMENT_NS);
	}
	buffer_release(entry);
}

void log_message(int priority, const char *format, ...)
{
	struct buffer entry = {};
	va_list args;

	va_start(args, format);
	AUTO(freep) char *message = xvasprintf(format, args);
	va_end(args);

	add_common_fields(&entry, priority, "tracectld", message);
	send_entry(&entry);
}

void log_about_trace(const char *name, int priority, const char *id, const char *message,
		     struct buffer *fields)
{
	struct buffer entry = fields ? MOVE_OUT(*fields, (struct buffer){}) : (struct buffer){};

	add_common_fields(&entry, priority, JOURNAL_IDENTIFIER, message);
	journal_entry_add(&entry, "MESSAGE_ID=%s", id);
	journal_entry_add_text(&entry, "TRACE_NAME", name, strlen(name), "");
	send_entry(&entry);
}

void log_set_loop(sd_event *event)
{
	loop_pid = event ? getpid() : 0;
	if (event) {
		timer_init(&retry, event, on_retry, NULL);
		return;
	}
	timer_release(&retry);
	journal_writer_wait(&writer, LAST_MOMENT_NS);
	journal_writer_release(&writer);
}

struct journal_writer *log_writer(void)
{
	return &writer;
}

u64 log_lost(void)
{
	return writer.lost_weight;
}
