/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The kernel raises a marker's semaphore in the first writable mapping that holds its offset in the
 * file. While a file is being loaded that may be the end of RELRO, which lld and mold put on the
 * same page of the file. So a site at the file's first code raises the one that the program reads.
 * By the time that the kernel lowers it, RELRO is read-only.
 */
#pragma once

#include "kmod/sites/user/uprobe.h"

/* From the handler of a site with TC_INSTRUCTION_STARTS_FILE. May sleep. */
void semaphore_raise(const struct uprobe_site *self, struct pt_regs *regs);
