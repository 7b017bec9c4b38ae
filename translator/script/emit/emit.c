// SPDX-License-Identifier: GPL-2.0-or-later
/* Slots, source positions, and the numbers of globals and functions, each made on first use. */
#include "runtime/image/builtins.h"
#include "translator/script/emit/emitter.h"

enum { LONGEST_KEPT_LINE = 1024 };

char type_letter(enum value_type type)
{
	return type_is_stack(type) ? 'k' : type <= TYPE_LONG ? 'l' : 's';
}

u32 new_slot(struct emitter *e, enum tc_operand_kind kind)
{
	if (e->mark.used[kind] == e->slots[kind].count)
		T_PUSH(e->t, &e->slots[kind], tc_build_slot(e->builder, kind));
	return e->slots[kind].items[e->mark.used[kind]++];
}

u32 new_temporary(struct emitter *e, enum value_type type)
{
	if (type_is_stack(type))
		return new_slot(e, TC_STACK_SLOT);
	return new_slot(e, type <= TYPE_LONG ? TC_LONG_SLOT : TC_STRING_SLOT);
}

u32 zero_operand(struct emitter *e, enum value_type type)
{
	if (type_is_stack(type))
		return TC_OPERAND(TC_EMPTY_STACK, 0);
	return type <= TYPE_LONG ? tc_build_long(e->builder, 0) : tc_build_string(e->builder, "");
}

static const char *note_for_dumps(struct emitter *e, const struct variable *global)
{
	const char *note = arena_printf(&e->t->arena, "%c",
					location_in_script(global->at) ? TC_NOTE_OF_SCRIPT :
									 TC_NOTE_OF_LIBRARY);

	for (u32 i = 0; i < global->key_count; i++)
		note = arena_printf(&e->t->arena, "%s%s%s", note, i ? "," : "",
				    global->key_names[i] ?: "");
	return note;
}

u32 global_index(struct emitter *e, struct variable *global)
{
	struct tc_global layout = global->layout;
	char keys[TC_MAX_KEYS + 1] = "";

	if (global->operand != TC_NONE)
		return global->operand;
	for (u32 i = 0; i < global->key_count; i++)
		keys[i] = type_letter(global->keys[i].type);
	layout.name = tc_build_noted_text(e->builder, global->name, note_for_dumps(e, global));
	layout.keys = tc_build_text(e->builder, keys);
	layout.type = global->aggregate_at ? 'a' : type_letter(global->value.type);
	layout.initial = TC_NONE;
	if (global->initial && (layout.type == 'l' || layout.type == 's'))
		layout.initial = emit_value(e, global->initial, ANYWHERE);
	if (layout.type == 'l' && global->key_count && !global->is_overwritten)
		layout.flags |= TC_GLOBAL_COUNTER;
	/* It was declared as an array, but is only ever deleted. */
	if (!global->key_count) {
		layout.size = 0;
		layout.flags &= ~TC_GLOBAL_WRAPS;
	}
	if (++e->global_count == TC_MAX_GLOBALS + 1)
		report_error(e->t, global->at, "a script can use at most %d globals",
			     TC_MAX_GLOBALS);
	return global->operand = tc_build_global(e->builder, &layout);
}

u32 function_number(struct emitter *e, struct routine *routine)
{
	char parameters[TC_MAX_OPERANDS + 1] = "";
	u32 flags = (routine->is_handler ? TC_FUNCTION_HANDLER : 0) |
		    (routine->is_control ? TC_FUNCTION_CONTROL : 0);

	if (routine->number != TC_NONE)
		return routine->number;
	for (size_t i = 0; i < routine->parameters.count; i++)
		parameters[i] = type_letter(routine->parameters.items[i]->value.type);
	T_PUSH(e->t, &e->pending, routine);
	routine->number = tc_build_function(
		e->builder, parameters,
		routine->returns_value ? type_letter(routine->result.type) : 'v', flags);
	return routine->number;
}

const struct location *set_error_location(struct emitter *e, const struct node *node)
{
	const struct location *previous = e->error_location;

	if (node->at->source->origin != SOURCE_TAPSET)
		e->error_location = node->at;
	return previous;
}

/* One copy in the bundle serves all the positions that need it. */
static const char *kept_text(struct emitter *e, const char *text, size_t length)
{
	char *copy = table_get(&e->lines, text, length);

	if (!copy) {
		copy = arena_strndup(&e->bundle->arena, text, length);
		table_put(&e->lines, text, length, copy);
	}
	return copy;
}

static u32 position_of(struct emitter *e, const struct location *at)
{
	const void *start = at->source->text + at->offset;
	u32 *number = table_get(&e->positions, (const void *)&start, sizeof(start));

	if (number)
		return *number;

	struct source_line line = location_line(&e->t->arena, at);
	struct bundle_position position = {
		.file = kept_text(e, at->source->name, strlen(at->source->name)),
		.line = line.number,
		.column = line.column,
		.source_line =
			kept_text(e, line.text, line.length > LONGEST_KEPT_LINE ? 0 : line.length),
	};
	number = T_NEW(e->t, u32);
	*number = e->bundle->positions.count;
	table_put(&e->positions, (const void *)&start, sizeof(start), number);
	VEC_PUSH_IN(&e->bundle->arena, &e->bundle->positions, position);
	return *number;
}

/* Any jump may be the one that uses up the action budget. */
static bool may_go_wrong(const struct tc_insn *insn)
{
	switch (insn->op) {
	case TC_OP_MOVE:
	case TC_OP_UNARY:
	case TC_OP_COMPARE:
	case TC_OP_CONCAT:
	case TC_OP_RETURN:
	case TC_OP_CAUGHT:
		return false;
	case TC_OP_BINARY:
		return insn->mode == TC_DIVIDE || insn->mode == TC_MODULO;
	default:
		return true;
	}
}

void emit_insn(struct emitter *e, struct tc_insn insn, const u32 *operands, u32 count)
{
	if (may_go_wrong(&insn)) {
		insn.on_error = e->exits.on_error;
		insn.position = e->error_location ? position_of(e, e->error_location) : TC_NONE;
	}
	tc_build_insn(e->builder, insn, operands, count);
}

void emit_jump(struct emitter *e, u32 label)
{
	emit_insn(e, TC_INSN(.op = TC_OP_JUMP, .target = label), NULL, 0);
}

u32 emit_move(struct emitter *e, u32 to, u32 from)
{
	if (to == ANYWHERE || to == NOWHERE || to == from)
		return from;
	emit_insn(e, TC_INSN(.op = TC_OP_MOVE, .result = to), &from, 1);
	return to;
}
