// SPDX-License-Identifier: GPL-2.0-or-later
#include "kmod/maps/memory_file.h"

#include <linux/file.h>

#include "kmod/compat/files.h"

struct file *memory_file(const char *name, const void *data, size_t size)
{
	struct file *file = file_in_memory(name), *reader;
	loff_t position = 0;
	ssize_t written;

	might_sleep();
	if (IS_ERR(file))
		return file;
	written = kernel_write(file, data, size, &position);
	reader = written == size ? file_reopen_read_only(file) :
				   ERR_PTR(written < 0 ? written : -ENOSPC);
	fput(file);
	return reader;
}
