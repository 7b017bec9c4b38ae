/* SPDX-License-Identifier: GPL-2.0-or-later */
#pragma once

#include "translator/probes/variables/scope.h"

/* For a site at the tracepoint sys_enter or sys_exit: $syscall, and $arg1... or $return. */
struct probe_scope *scope_of_any_syscall(struct probes *probes, bool is_return);
