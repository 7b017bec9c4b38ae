/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * SystemTap has each of syscall.* again for each way of probing: nd_syscall.*, tp_syscall.* and so
 * on. Here they all stand for syscall.*. They are defined when a point asks for them, since
 * thousands of names would slow every start.
 */
#pragma once

#include "translator/script/ir/definition.h"

/* Defines those that a point's name, or a pattern, may mean. */
void syscall_families_define(struct translation *t, const char *pattern);
