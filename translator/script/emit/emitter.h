/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Shared by the files of code generation. */
#pragma once

#include "runtime/user/builder.h"
#include "translator/script/emit/generate.h"

/* Where an expression's value is wanted, if not in one slot. */
#define ANYWHERE TC_NONE
#define NOWHERE (TC_NONE - 1)

/* Slots are taken and given back in stack order. A mark is how many of each kind are in use. */
struct mark {
	u32 used[TC_SLOT_KINDS];
};

/* Labels to leave by. They change as the code nests. */
struct exits {
	u32 on_error, on_break, on_continue;
	u32 on_return; /* TC_NONE except in an inlined function */
	u32 result;    /* then where its value goes: a slot, or NOWHERE */
	u32 no_result; /* and that value, if it returns none */
};

struct emitter {
	struct translation *t;
	struct tc_builder *builder;
	struct bundle *bundle;
	struct table positions, lines, regexes;
	routine_list pending; /* declared, in that order */
	u32 global_count;

	/* Of the function that is being written. */
	VEC(u32) slots[TC_SLOT_KINDS];
	struct mark mark;
	struct exits exits;
	const struct location
		*error_location; /* for run-time errors: the innermost in the script */
};

/* emit.c */
char type_letter(enum value_type type);
u32 new_slot(struct emitter *e, enum tc_operand_kind kind);
u32 new_temporary(struct emitter *e, enum value_type type);
u32 zero_operand(struct emitter *e, enum value_type type);
u32 global_index(struct emitter *e, struct variable *global);
u32 function_number(struct emitter *e, struct routine *routine);
/* Adds on_error and the position to an instruction. */
void emit_insn(struct emitter *e, struct tc_insn insn, const u32 *operands, u32 count);
void emit_jump(struct emitter *e, u32 label);
/* Returns where the value now is. */
u32 emit_move(struct emitter *e, u32 to, u32 from);
/* Makes errors point at the node, if it is the script's. Returns the one to put back. */
const struct location *set_error_location(struct emitter *e, const struct node *node);

/* expression.c */
/* Returns the operand that has the value: `to` if that is a slot, and perhaps none for NOWHERE. */
u32 emit_value(struct emitter *e, struct node *node, u32 to);
/* In order, and such that a later one cannot change an earlier one's value. */
void emit_operands(struct emitter *e, struct node *const *nodes, u32 count, u32 *ret);
/* Gives back the slots taken since the mark, and emits insn with a result of the node's type. */
u32 emit_result(struct emitter *e, struct tc_insn insn, const u32 *operands, u32 count,
		const struct node *node, struct mark mark, u32 to);
/* Jumps to the label if the condition's truth is as given. */
void emit_branch(struct emitter *e, struct node *condition, bool truth, u32 label);
/* Of `.` or an arithmetic operator. */
struct tc_insn operator_insn(enum token_kind op);

/* variable.c */
u32 emit_read(struct emitter *e, struct node *node, u32 to);
u32 emit_assignment(struct emitter *e, struct node *node, u32 to);
u32 emit_update(struct emitter *e, struct node *node, u32 to);
/* `<<<`, extractors, buckets and histograms as strings. */
u32 emit_aggregate(struct emitter *e, struct node *node, u32 to);
void emit_histogram_output(struct emitter *e, struct node *histogram);
void emit_delete(struct emitter *e, struct node *node);
/* Sets a scalar to the result of an instruction, which is of that type. */
void emit_store(struct emitter *e, struct node *lvalue, struct tc_insn insn, const u32 *operands,
		u32 count, enum value_type type);

/* call.c */
/* Works out what emit_call() and emit_operands() need to know. Callees come first. */
void prepare_routine(struct translation *t, struct routine *routine);
u32 emit_call(struct emitter *e, struct node *node, u32 to);
u32 emit_builtin(struct emitter *e, struct node *node, u32 to);
u32 emit_print(struct emitter *e, struct node *node, u32 to);
void emit_return(struct emitter *e, struct node *node);
void allocate_locals(struct emitter *e, const struct routine *routine, bool clear);

/* statement.c: the statement may be NULL. */
void emit_statement(struct emitter *e, struct node *node);
