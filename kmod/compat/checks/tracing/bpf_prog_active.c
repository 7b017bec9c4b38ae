// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Linux 5.12 gave a BPF program a count of its runs on each CPU, and moved its statistics.
 *
 * Absent: active
 */
#include <linux/filter.h>

const size_t check = sizeof(((struct bpf_prog *)0)->active);
