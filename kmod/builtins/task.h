/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What a built-in about the current task would give for another, which the caller holds. */
#pragma once

#include <linux/sched.h>

#include "runtime/image/builtins.h"

/* 0 unless it is one of those that give a number. */
s64 task_number(struct task_struct *task, enum tc_builtin builtin);
void task_name(const struct task_struct *task, enum tc_builtin builtin, char *result);
