/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Where a function's frame is at a scope's address, whether or not it has been set up there. */
#pragma once

#include "translator/probes/variables/scope.h"

/*
 * LLVM gives locations from the stack pointer or the frame pointer, and means the values that they
 * have in the function's body. gcc and Go count from the CFA, or follow each instruction.
 */
bool is_frame_register(struct probe_scope *scope, u32 number);
/* From the CFA to where such a register points in the body. False if that is no constant. */
bool frame_register_offset(struct probe_scope *scope, u32 number, s64 *ret);
bool frame_is_set_up(struct probe_scope *scope);
/* From the stack pointer to the CFA, where the code shows it and the CFI is not to be trusted. */
bool frame_depth_by_code(struct probe_scope *scope, s64 *ret);
