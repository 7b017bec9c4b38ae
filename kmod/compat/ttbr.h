/* SPDX-License-Identifier: GPL-2.0-or-later */
/* arm64's translation table base registers. */
#pragma once

#include <asm/mmu_context.h>

/* Later kernels generate the names of their fields. */
#ifndef TTBRx_EL1_ASID_MASK
#define TTBRx_EL1_ASID_MASK TTBR_ASID_MASK
#define TTBRx_EL1_CnP TTBR_CNP_BIT
#endif
