/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Asking kprobes what they refuse. All may sleep, and are called under kernel_code_lock. */
#pragma once

/* Both return 0, or the error that registering a kprobe there gives. */
int blacklist_try_function(unsigned long start);
int blacklist_try_instruction(unsigned long address);

/* Follows each batch of questions. */
void blacklist_finish(void);
