/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A site's address, for listings. */
#pragma once

#include "translator/probes/probes.h"

/* Appends the address of a match that shows_pc, as `stap -v -L` has it. */
void probe_print_pc(const struct probe_match *match, struct buffer *to);
