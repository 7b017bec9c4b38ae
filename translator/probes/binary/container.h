/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Files as a process with another root, working folder or environment sees them. */
#pragma once

#include "translator/probes/binary/binary.h"

/* The process whose files the script's paths mean: the target, or one of its descendants; or 0. */
u32 filesystem_process(const struct probes *probes);

/* What to open for the file that has that path in the process; NULL if there is none. */
const char *path_in_process(struct probes *probes, u32 pid, const char *path);
/* The same for filesystem_process(), or the file that it ran before an upgrade; else the path. */
const char *path_for_target(struct probes *probes, const char *path);
/* The real path of a file, as the process would name it. */
const char *real_path_in_process(struct probes *probes, u32 pid, const char *path);

bool process_runs(u32 pid, const struct binary *program);
/* As the process was started with; or NULL. */
const char *process_variable(struct probes *probes, u32 pid, const char *name);
