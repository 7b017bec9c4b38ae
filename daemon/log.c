// SPDX-License-Identifier: GPL-2.0-or-later
/* Speaks journald's native protocol: a datagram for each entry. */
#include "daemon/log.h"

#include <endian.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "base/cleanup.h"
#include "base/packet.h"
#include "daemon/worker.h"

/* How long a journald that has been taking entries may take none. */
#define PATIENCE_SECONDS 5

static struct {
	int socket;
	bool is_stalled; /* nothing waits for it until it has taken an entry again */
	u64 unreported_losses;
} journald = { .socket = -1 };

static int connect_to_journald(void)
{
	static const struct sockaddr_un address = { AF_UNIX, "/run/systemd/journal/socket" };
	static const struct timeval patience = { .tv_sec = PATIENCE_SECONDS };
	AUTO(closep) int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);

	if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof(patience)) < 0 ||
	    connect(fd, (const struct sockaddr *)&address, sizeof(address)) < 0)
		return -errno;
	closep(&journald.socket);
	journald.socket = MOVE_FD(fd);
	return 0;
}

/* The form with a length, in which a value may hold any byte. */
static void add_field(struct buffer *datagram, const struct iovec *field)
{
	const char *name = field->iov_base, *value = (char *)memchr(name, '=', field->iov_len) + 1;
	size_t size = field->iov_len - (value - name);
	u64 length = htole64(size);

	buffer_add(datagram, name, value - name - 1);
	buffer_add_text(datagram, "\n");
	buffer_add(datagram, &length, sizeof(length));
	buffer_add(datagram, value, size);
	buffer_add_text(datagram, "\n");
}

/* One that is too large for a datagram travels in a sealed file. */
static int send_datagram(const struct buffer *datagram)
{
	struct packet packet = { .payload = datagram->data,
				 .payload_size = datagram->size,
				 .fd = -1 };
	int flags = journald.is_stalled ? MSG_DONTWAIT : 0;
	int err = packet_send(journald.socket, &packet, flags);

	if (err != -EMSGSIZE && err != -ENOBUFS)
		return err;

	AUTO(closep) int file = worker_give_bytes(datagram->data, datagram->size, NULL);
	return file < 0 ? file :
			  packet_send(journald.socket, &(struct packet){ .fd = file }, flags);
}

static int send_fields(const struct iovec *fields, int count)
{
	AUTO(buffer_release) struct buffer datagram = { 0 };

	for (int i = 0; i < count; i++)
		add_field(&datagram, &fields[i]);

	int err = send_datagram(&datagram);
	/* The socket is new at first, and again when systemd has made another. */
	if (err && err != -EAGAIN)
		err = connect_to_journald() ?: send_datagram(&datagram);
	journald.is_stalled = err == -EAGAIN;
	return err;
}

static void report_losses(void)
{
	u64 count = MOVE_OUT(journald.unreported_losses, 0);

	log_warning("The journal did not take %llu entries.", count);
	if (journald.unreported_losses)
		journald.unreported_losses = count;
}

int log_send(void *unused, const struct iovec *fields, int count)
{
	int err = send_fields(fields, count);

	if (err)
		journald.unreported_losses++;
	else if (journald.unreported_losses)
		report_losses();
	return err;
}

void log_entry(struct entry *entry)
{
	entry_send(entry, &(struct journal_config){ .send = log_send });
	entry_release(entry);
}

void log_message(int priority, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	AUTO(freep) char *text = xvasprintf(format, args);
	va_end(args);

	struct entry entry = { 0 };
	entry_add(&entry, "MESSAGE=%s", text);
	entry_add(&entry, "PRIORITY=%d", priority);
	entry_add(&entry, "SYSLOG_IDENTIFIER=tracectld");
	log_entry(&entry);
}
