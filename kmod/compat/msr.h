/* SPDX-License-Identifier: GPL-2.0-or-later */
/* x86's model-specific registers, by the names that Linux 6.16 brought. */
#pragma once

#include <asm/msr.h>

#ifndef rdmsrq
#define rdmsrq rdmsrl
#endif
