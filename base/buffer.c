// SPDX-License-Identifier: GPL-2.0-or-later
#include "base/buffer.h"

#include <string.h>

#include "base/cleanup.h"

/* The new bytes are not set, but for the NUL after them. */
static char *grow(struct buffer *buffer, size_t size)
{
	size_t needed = buffer->size + size + 1;

	if (needed > buffer->capacity) {
		buffer->capacity = needed + needed / 2 + 64;
		buffer->data = xreallocarray(buffer->data, buffer->capacity, 1);
	}
	buffer->size += size;
	buffer->data[buffer->size] = '\0';
	return buffer->data + buffer->size - size;
}

void *buffer_extend(struct buffer *buffer, size_t size)
{
	return memset(grow(buffer, size), 0, size);
}

void buffer_add(struct buffer *buffer, const void *data, size_t size)
{
	if (size)
		memcpy(grow(buffer, size), data, size);
}

void buffer_add_text(struct buffer *buffer, const char *text)
{
	buffer_add(buffer, text, strlen(text));
}

void buffer_printf(struct buffer *buffer, const char *format, ...)
{
	char short_text[256];
	va_list args;
	int length;

	va_start(args, format);
	length = vsnprintf(short_text, sizeof(short_text), format, args);
	va_end(args);
	if (length >= 0 && (size_t)length < sizeof(short_text))
		return buffer_add_text(buffer, short_text);

	va_start(args, format);
	AUTO(freep) char *text = xvasprintf(format, args);
	va_end(args);
	buffer_add_text(buffer, text);
}

void buffer_truncate(struct buffer *buffer, size_t size)
{
	if (size < buffer->size) {
		buffer->size = size;
		buffer->data[size] = '\0';
	}
}

const char *buffer_text(const struct buffer *buffer)
{
	return buffer->data ? buffer->data : "";
}

int buffer_read_fd(struct buffer *buffer, int fd, size_t limit)
{
	char chunk[32 * 1024];

	for (;;) {
		ssize_t got = read(fd, chunk, sizeof(chunk));

		if (got == 0)
			return 0;
		if (got < 0 && errno == EINTR)
			continue;
		if (got < 0)
			return -errno;
		if ((size_t)got > limit)
			return -EFBIG;
		limit -= got;
		buffer_add(buffer, chunk, got);
	}
}

void buffer_release(struct buffer *buffer)
{
	free(buffer->data);
	*buffer = (struct buffer){};
}
