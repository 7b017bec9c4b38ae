/* SPDX-License-Identifier: GPL-2.0-or-later */
#pragma once

#include <linux/uaccess.h>

#include "kmod/arch/arch.h"
#include "runtime/stack/walk.h"

/* Any context. No call precedes the trampolines that tracers put in place of a return address. */
static inline bool follows_kernel_call(u64 address)
{
	u8 bytes[TC_CALL_MAX_SIZE];

	return !copy_from_kernel_nofault(bytes, (void *)address - sizeof(bytes), sizeof(bytes)) &&
	       tc_ends_in_call(KERNEL_MACHINE, bytes);
}
