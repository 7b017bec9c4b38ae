// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Since Linux 5.18, arm64's BPF JIT has the atomic instructions that return the old value.
 *
 * Absent: AARCH64_INSN_MEM_ORDER_ACQREL
 */
#ifdef CONFIG_ARM64
#include <linux/bug.h>
#include <asm/insn.h>

const int check = AARCH64_INSN_MEM_ORDER_ACQREL;
#endif
