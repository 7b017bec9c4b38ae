/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Writing to ftrace's buffer. trace_puts() would make the kernel announce a debug build. */
#pragma once

#include <linux/kernel.h>
#include <linux/string.h>

#include "kmod/compat/features.h"

static __always_inline void trace_buffer_write(const char *text)
{
#if HAVE_TRACE_PUTS_SIZE
	__trace_puts(_THIS_IP_, text, strlen(text));
#else
	__trace_puts(_THIS_IP_, text);
#endif
}
