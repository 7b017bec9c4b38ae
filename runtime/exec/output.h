/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What handlers print; context.h has the rest. */
#pragma once

#include "runtime/exec/state.h"

/* A TEXT record. */
void tc_output_text(struct tc_context *context, const char *text, u32 length);
/* A record of any type that holds one string. */
void tc_output_message(struct tc_context *context, enum tc_record_type type, u32 detail,
		       const char *message);

/* An event's handler prints nothing in this hit, so that it leaves no half line. */
void tc_output_withdraw(struct tc_lane *lane);
/*
 * Before an instruction that prints up to so many bytes. Only in its thread can a report wait for
 * the reader, so this has it suspended if they may not fit.
 */
void tc_output_expect(struct tc_lane *lane, u64 size);

/*
 * For lowered code, which then writes the arguments at what this returns, sets the size of
 * lane->open_record, and adds that to the ring's `next`. NULL near the ring's end or when it is
 * nearly full: the record must then be measured first, by tc_print().
 */
void *tc_print_open(struct tc_lane *lane, const struct tc_printer *printer);

/* For lowered code. The arguments are in lane->values. */
void tc_print(struct tc_lane *lane, const struct tc_printer *printer);
void tc_print_formatted(struct tc_lane *lane, const struct tc_printer *printer);
void tc_sprint(struct tc_lane *lane, const struct tc_printer *printer, char *to);
