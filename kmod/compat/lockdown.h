/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The reasons for lockdown, by their newest names. */
#pragma once

#include <linux/security.h>

#include "kmod/compat/features.h"

#if !HAVE_LOCKDOWN_BPF_READ_KERNEL
#define LOCKDOWN_BPF_READ_KERNEL LOCKDOWN_BPF_READ
#endif
