/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * lld and mold let segments share a page of the file, and the kernel then miscounts a marker's
 * semaphore in a file that is being loaded:
 *
 * - It raises it in the first writable mapping that holds its offset, which may be the end of
 * RELRO. By the time that it lowers it, RELRO is read-only.
 * - It sets a trap in each read-only mapping of the marker's page, and raises the semaphore once.
 * It lowers it for each trap, and leaves a trap in place if the semaphore is 0 by then.
 *
 * So a site at the file's first code sets the semaphore that the program reads to the number of
 * traps.
 */
#pragma once

#include "kmod/sites/user/uprobe.h"

/* From the handler of a site with TC_INSTRUCTION_STARTS_FILE. May sleep. */
void semaphore_raise(const struct uprobe_site *self, struct pt_regs *regs);
