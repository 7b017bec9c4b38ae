// SPDX-License-Identifier: GPL-2.0-or-later
#include "kmod/base/reason.h"

#include <linux/kernel.h>

int refuse(struct reason *why, int err, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	vsnprintf(why->text, sizeof(why->text), format, args);
	va_end(args);
	return err;
}
