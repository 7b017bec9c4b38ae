/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * A probe on a path follows the file at that path. inotify and mounts say when to check, and a
 * worker checks. For a new file the script is translated again, and the file gets sites of its own.
 * Processes that run the old one keep theirs. A file that is written to loses its sites first,
 * since their offsets no longer hold.
 */
#pragma once

#include "daemon/trace/trace.h"

struct follow *follow_new(struct trace *trace);
void follow_free(struct follow *follow);

/* Once the slot has its first sites. */
void follow_begin(struct follow *follow);
void follow_advance(struct follow *follow);
void follow_cancel(struct follow *follow);

/* No worker is adding or dropping sites. */
bool follow_is_idle(const struct follow *follow);
/* This version of a file has been given its sites. */
void follow_note_armed(struct follow *follow, const struct file_version *version);
