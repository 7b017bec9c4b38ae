// SPDX-License-Identifier: GPL-2.0-or-later
#include "tests/unit/support/machine.h"

#include <setjmp.h>

#include <cmocka.h>

#include "runtime/exec/state.h"
#include "runtime/load/program.h"
#include "runtime/user/decode.h"

#define RING_SIZE TC_RING_MIN_SIZE

static void drain_callback(void *data)
{
	machine_drain(data);
}

int machine_setup(void **state)
{
	struct machine *m = NEW(struct machine);

	m->builder = tc_builder_new();
	m->host.config.drain = drain_callback;
	m->host.config.data = m;
	m->host.rings = xzalloc(tc_ring_data_offset(MACHINE_LANES, RING_SIZE, MACHINE_LANES));
	*state = m;
	return 0;
}

int machine_teardown(void **state)
{
	struct machine *m = *state;

	tc_program_free(m->program);
	tc_builder_free(m->builder);
	buffer_release(&m->image);
	buffer_release(&m->output);
	free(m->host.rings);
	free(m);
	return 0;
}

u32 machine_function(struct machine *m, const char *parameters, char result, u32 flags)
{
	u32 function = tc_build_function(m->builder, parameters, result, flags);

	tc_build_select(m->builder, function);
	return function;
}

u32 machine_global(struct machine *m, const char *keys, struct tc_global global)
{
	global.name = tc_build_text(m->builder, "g");
	global.keys = tc_build_text(m->builder, keys);
	if (!global.initial)
		global.initial = TC_NONE;
	return tc_build_global(m->builder, &global);
}

void machine_print(struct machine *m, const char *format, const u32 *operands, u32 count)
{
	char types[TC_MAX_OPERANDS + 1] = {};

	for (u32 i = 0; i < count; i++)
		types[i] = tc_operand_type(operands[i]);
	tc_build_insn(
		m->builder,
		TC_INSN(.op = TC_OP_PRINT, .index = tc_build_format(m->builder, format, types)),
		operands, count);
}

u32 machine_loop_begin(struct machine *m, u32 slot)
{
	u32 top = LABEL();

	EMIT(MOVE, (.result = slot), LONG(0));
	PLACE(top);
	return top;
}

void machine_loop_end(struct machine *m, u32 top, u32 slot, s64 count)
{
	EMIT(BINARY, (.mode = TC_ADD, .result = slot), slot, LONG(1));
	EMIT(JUMP_IF, (.mode = TC_LT, .target = top), slot, LONG(count));
}

void machine_list(struct machine *m, struct machine_listing listing, const u32 *operands, u32 count)
{
	u32 iterator = tc_build_slot(m->builder, TC_ITERATOR), top = LABEL(), end = LABEL();
	char types[TC_MAX_OPERANDS + 1];
	u32 values[ARRAY_SIZE(listing.columns)];
	const char *why;
	int columns = tc_format_types(listing.format, types, &why);

	tc_build_insn(m->builder,
		      TC_INSN(.op = TC_OP_FOREACH_START, .index = listing.array,
			      .mode = listing.order, .result = iterator),
		      operands, count);
	PLACE(top);
	EMIT(FOREACH_NEXT, (.index = listing.array, .target = end), iterator);
	for (int i = 0; i < columns; i++) {
		values[i] = tc_build_slot(m->builder, tc_slot_kind(types[i]));
		EMIT(FOREACH_GET,
		     (.index = listing.array, .mode = listing.columns[i], .result = values[i]),
		     iterator);
	}
	machine_print(m, listing.format, values, columns);
	EMIT(JUMP, (.target = top));
	PLACE(end);
}

int machine_try_load(struct machine *m, char *why, size_t why_size)
{
	static const struct tc_user_site site;
	int err;

	if (!m->image.size)
		tc_builder_finish(m->builder, &m->image);
	tc_program_free(m->program);
	memset(m->host.rings, 0, MACHINE_LANES * sizeof(struct tc_ring_shared));
	m->host.program = NULL;
	m->host.config.limits = m->limits;
	m->host.config.ring_size = RING_SIZE;
	err = tc_user_host_load(&m->host, m->image.data, m->image.size, MACHINE_LANES, why,
				why_size);
	m->program = m->host.program;
	for (u32 lane = 0; !err && lane < MACHINE_LANES; lane++)
		tc_program_context(m->program, lane)->site_number = &site.number;
	return err;
}

void machine_load(struct machine *m)
{
	char why[256];

	if (machine_try_load(m, why, sizeof(why)))
		fail_msg("%s", why);
}

enum tc_result machine_hit(struct machine *m, u32 handler, u32 lane)
{
	return tc_user_host_run(tc_program_context(m->program, lane),
				tc_program_handler(m->program, handler));
}

/* A stack is shown as its depth. */
static void show_print(struct machine *m, const struct tc_record *record)
{
	char depths[TC_MAX_OPERANDS][8];
	struct tc_print print;
	size_t length;

	assert_true(tc_print_is_valid(&m->program->image, record->detail));
	assert_int_equal(tc_print_unpack(&m->program->image, record->detail, record + 1,
					 record->size - sizeof(*record), &print),
			 0);
	for (int i = 0; print.types[i]; i++) {
		if (!strchr("kK", print.types[i]))
			continue;
		snprintf(depths[i], sizeof(depths[i]), "%u", print.values[i].stack_data->depth);
		print.values[i].string = depths[i];
	}
	length = tc_format(NULL, 0, print.format, print.values);
	tc_format(buffer_extend(&m->output, length), length + 1, print.format, print.values);
}

static void show(struct machine *m, const struct tc_record *record)
{
	const char *text = (const char *)(record + 1);

	if (record->type == TC_RECORD_PRINT)
		show_print(m, record);
	else if (record->type == TC_RECORD_TEXT)
		buffer_add(&m->output, text, record->detail);
	else if (record->type == TC_RECORD_ERROR && record->detail != TC_MAX_POSITION)
		buffer_printf(&m->output, "[error at %u: %s]", record->detail, text);
	else if (record->type == TC_RECORD_ERROR)
		buffer_printf(&m->output, "[error: %s]", text);
	else if (record->type == TC_RECORD_WARNING)
		buffer_printf(&m->output, "[warning: %s]", text);
	else if (record->type == TC_RECORD_SYSTEM)
		buffer_printf(&m->output, "[system: %s]", text);
}

void machine_drain(struct machine *m)
{
	for (u32 lane = 0; lane < MACHINE_LANES; lane++) {
		struct tc_ring *ring = &tc_program_context(m->program, lane)->ring;

		while (ring->shared->tail < ring->shared->head) {
			const struct tc_record *record =
				(void *)(ring->data + ring->shared->tail % RING_SIZE);

			assert_true(record->size && record->size % 8 == 0);
			show(m, record);
			ring->shared->tail += record->size;
		}
	}
}

const char *machine_run(struct machine *m, u32 handler, u32 lane)
{
	if (!m->program)
		machine_load(m);
	buffer_truncate(&m->output, 0);
	machine_hit(m, handler, lane);
	machine_drain(m);
	return buffer_text(&m->output);
}
