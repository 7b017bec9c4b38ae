// SPDX-License-Identifier: GPL-2.0-or-later
#include "tests/fuzz/support/fuzz.h"

#include <sys/mman.h>

void property_failed(const char *condition, const char *detail, ...)
{
	va_list args;

	va_start(args, detail);
	fprintf(stderr, "ERROR: this does not hold: %s\n%s\n", condition, xvasprintf(detail, args));
	va_end(args);
	abort();
}

void take_bytes(const u8 **data, size_t *left, void *ret, size_t size)
{
	size_t taken = min_t(size_t, size, *left);

	memset(ret, 0, size);
	memcpy(ret, *data, taken);
	*data += taken;
	*left -= taken;
}

void touch_text(const char *text)
{
	volatile size_t length = strlen(text);

	(void)length;
}

int file_holding(const void *data, size_t size)
{
	int fd = memfd_create("input", MFD_CLOEXEC);

	require(fd >= 0 && pwrite(fd, data, size, 0) == (ssize_t)size, "%m");
	return fd;
}

static int open_nothing(void *arg, const char *path)
{
	return -ENOENT;
}

const struct opener empty_opener = { .open = open_nothing };
