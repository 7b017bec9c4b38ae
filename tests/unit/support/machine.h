/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Writes a program in bytecode, runs it on any lane, and collects what it prints. */
#pragma once

#include "runtime/image/builtins.h"
#include "runtime/user/builder.h"
#include "runtime/user/internal.h"

#define MACHINE_CPUS 4
#define MACHINE_LANES TC_LANES(MACHINE_CPUS)
#define MACHINE_REPORT_LANE TC_REPORT_LANE(MACHINE_LANES)
#define MACHINE_CONTROL_LANE TC_CONTROL_LANE(MACHINE_LANES)

struct machine {
	struct tc_builder *builder;
	struct tc_limits limits;
	struct buffer image;
	struct tc_program *program;
	struct tc_user_host host;
	/*
	 * Messages are in it too, as "[error at 7: text]", "[warning: text]" or "[system: text]".
	 */
	struct buffer output;
};

/* cmocka's fixture: the state is a struct machine. */
int machine_setup(void **state);
int machine_teardown(void **state);
#define MACHINE_TEST(name) cmocka_unit_test_setup_teardown(name, machine_setup, machine_teardown)

/* Declares and selects. */
u32 machine_function(struct machine *m, const char *parameters, char result, u32 flags);
u32 machine_global(struct machine *m, const char *keys, struct tc_global global);
void machine_print(struct machine *m, const char *format, const u32 *operands, u32 count);

/* Finishes the image if that has not been done, and replaces the program. */
int machine_try_load(struct machine *m, char *why, size_t why_size);
void machine_load(struct machine *m);
/* Leaves the output in the ring, and may run beside itself on other lanes. */
enum tc_result machine_hit(struct machine *m, u32 handler, u32 lane);
void machine_drain(struct machine *m);
/* Loads if need be, and returns the output of this one hit. */
const char *machine_run(struct machine *m, u32 handler, u32 lane);

/* Shorthand, for a `struct machine *m` in scope. */
#define OPERANDS(...)                        \
	(const u32[]){ 0, __VA_ARGS__ } + 1, \
		sizeof((const u32[]){ 0, __VA_ARGS__ }) / sizeof(u32) - 1
#define FIELDS(...) __VA_ARGS__
#define EMIT(name, fields, ...) \
	tc_build_insn(m->builder, TC_INSN(.op = TC_OP_##name, FIELDS fields), OPERANDS(__VA_ARGS__))
#define PRINT(format, ...) machine_print(m, format, OPERANDS(__VA_ARGS__))
#define HANDLER() machine_function(m, "", 'v', TC_FUNCTION_HANDLER)
#define GLOBAL(keys, ...) machine_global(m, keys, (struct tc_global){ __VA_ARGS__ })
#define LONG(value) tc_build_long(m->builder, value)
#define STRING(text) tc_build_string(m->builder, text)
#define SLOT(kind) tc_build_slot(m->builder, TC_##kind##_SLOT)
#define LABEL() tc_build_label(m->builder)
#define PLACE(label) tc_build_place(m->builder, label)

/* Emits a loop around the block that follows, with the slot going from 0 to count - 1. */
#define EMIT_FOR(slot, count)                                       \
	for (u32 top = machine_loop_begin(m, slot), once = 1; once; \
	     once = 0, machine_loop_end(m, top, slot, count))
u32 machine_loop_begin(struct machine *m, u32 slot);
void machine_loop_end(struct machine *m, u32 top, u32 slot, s64 count);

/* Prints the columns of each element with the format, which takes them in order. */
struct machine_listing {
	u32 array;
	u8 order;
	const char *format;
	u8 columns[4];
};

#define EMIT_LISTING(fields, ...) \
	machine_list(m, (struct machine_listing){ FIELDS fields }, OPERANDS(__VA_ARGS__))
void machine_list(struct machine *m, struct machine_listing listing, const u32 *operands,
		  u32 count);
