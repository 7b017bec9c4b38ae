// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Chooses where a user stack is normalized, that is, identified by its code path rather than by its
 * addresses. Keys and comparisons take normalized stacks, so that a profile does not grow with
 * each process. An array keeps stacks with their addresses as its keys only if the script reads
 * those addresses, or if the array has an entry for each process anyway.
 *
 * What a script needs of a stack spreads backwards along the cells that find_stack_values() has
 * linked. A stack whose addresses nothing needs is normalized as it is taken. Any other is
 * normalized where it becomes a key.
 */
#include "runtime/image/builtins.h"
#include "translator/script/lower/lower.h"
#include "translator/script/lower/stack_flow.h"

enum stack_mark {
	IS_LISTED = 1 << 0,
	IS_KEY = 1 << 1,
	/* Printed with names. The addresses of a key may then be relative to its files. */
	IS_SHOWN = 1 << 2,
	/* The script uses the addresses themselves, as numbers or in hex. */
	IS_READ = 1 << 3,
	/* May hold a user stack that is not normalized. */
	HAS_ADDRESSES = 1 << 4,
};

struct pass {
	struct translation *t;
	struct routine *routine;
	VEC(struct type_cell *) cells; /* those that hold stacks; on the heap */
};

static void mark(struct pass *p, struct type_cell *cell, u8 marks)
{
	if (!cell || !type_is_stack(cell->type))
		return;
	if (!cell->stack_marks)
		VEC_PUSH(&p->cells, cell);
	cell->stack_marks |= marks | IS_LISTED;
}

/* Marks every cell that an expression's value may come from. */
static void mark_value(struct pass *p, struct node *value, u8 marks)
{
	mark(p, flow_source(value), marks);
	for (u32 i = value->count - flow_passes_on(value); i < value->count; i++)
		mark_value(p, value->children[i], marks);
}

static bool is_stack(const struct node *node)
{
	return node && type_is_stack(node->type);
}

static bool is_builtin(const struct node *node, u32 builtin)
{
	return node->kind == NODE_BUILTIN && node->number == builtin;
}

/* What making text of a stack needs. Names hold an address only where there is no symbol. */
static u8 need_of_text(enum value_type type)
{
	return type == TYPE_STACK ? IS_READ : IS_SHOWN;
}

/* What a node that neither stores nor passes on its child needs of that stack. */
static u8 need_of(const struct node *node, const struct node *child)
{
	if (node->kind == NODE_PRINT || is_builtin(node, TC_BUILTIN_stack_hex))
		return need_of_text(child->type);
	if (!is_builtin(node, TC_BUILTIN_stack_address))
		return node->kind == NODE_BUILTIN ? IS_SHOWN : 0;
	/* The library computes its frame numbers. A constant 0 comes from a comparison with "". */
	return node->children[1]->kind == NODE_NUMBER && !node->children[1]->number ? 0 : IS_READ;
}

static bool is_task_id(const struct node *key)
{
	const char *name = key->kind == NODE_INVOKE   ? key->routine->name :
			   key->kind == NODE_VARIABLE ? key->variable->name :
							"";

	return !strcmp(name, "pid") || !strcmp(name, "tid") || !strcmp(name, "ns_pid") ||
	       !strcmp(name, "ns_tid");
}

static void mark_uses(struct node *node, void *arg)
{
	bool is_element = node->kind == NODE_VARIABLE || node->kind == NODE_HAS;
	struct pass *p = arg;

	for (u32 i = 0; i < node->count; i++) {
		if (is_stack(node->children[i])) {
			mark_value(p, node->children[i], need_of(node, node->children[i]));
			mark(p, flow_destination(p->routine, node, i), 0);
		}
		if (is_element && is_task_id(node->children[i]))
			for (u32 k = 0; k < node->count; k++)
				mark(p, &node->variable->keys[k], IS_READ);
	}
}

/* A dump may show any global. */
static void mark_globals(struct pass *p)
{
	VEC_FOR_EACH(item, &p->t->program->globals) {
		struct variable *global = *item;

		mark(p, &global->value, IS_SHOWN);
		for (u32 i = 0; i < global->key_count; i++)
			mark(p, &global->keys[i], IS_KEY);
	}
}

static bool is_normalized_key(const struct type_cell *cell)
{
	return (cell->stack_marks & (IS_KEY | IS_READ)) == IS_KEY;
}

static bool needs_addresses(const struct type_cell *cell)
{
	return cell->stack_marks & (IS_SHOWN | IS_READ) && !is_normalized_key(cell);
}

/* These two return whether they have added a mark. */
static bool pass_need_back(struct pass *p, struct type_cell *from, struct type_cell *to)
{
	u8 before = from->stack_marks;

	if (!type_is_stack(to->type))
		mark(p, from, need_of_text(from->type));
	else if (needs_addresses(to))
		mark(p, from, to->stack_marks & (IS_SHOWN | IS_READ));
	mark(p, to, 0);
	return from->stack_marks != before;
}

static bool pass_addresses_on(struct pass *p, struct type_cell *from, struct type_cell *to)
{
	u8 before = to->stack_marks;

	if (!is_normalized_key(to))
		mark(p, to, from->stack_marks & HAS_ADDRESSES);
	return to->stack_marks != before;
}

static void spread(struct pass *p,
		   bool (*pass)(struct pass *p, struct type_cell *from, struct type_cell *to))
{
	bool has_changed;

	do {
		has_changed = false;
		/* The list may grow meanwhile. */
		for (size_t i = 0; i < p->cells.count; i++) {
			struct type_cell *from = p->cells.items[i];

			VEC_FOR_EACH(to, &from->feeds)
				has_changed |= pass(p, from, *to);
		}
	} while (has_changed);
}

/* Settles the form of each user stack that is taken right here, on its way into a cell. */
static void choose_form(struct pass *p, struct node *value, struct type_cell *to)
{
	for (u32 i = value->count - flow_passes_on(value); i < value->count; i++)
		choose_form(p, value->children[i], to);
	if (!is_builtin(value, TC_BUILTIN_user_stack))
		return;
	if (needs_addresses(to))
		mark(p, to, HAS_ADDRESSES);
	else
		value->number = TC_BUILTIN_normalized_user_stack;
}

static void choose_forms(struct node *node, void *arg)
{
	struct pass *p = arg;

	for (u32 i = 0; i < node->count; i++)
		if (is_stack(node->children[i]) && flow_destination(p->routine, node, i))
			choose_form(p, node->children[i], flow_destination(p->routine, node, i));
}

static bool may_have_addresses(struct node *value)
{
	const struct type_cell *cell = flow_source(value);

	for (u32 i = value->count - flow_passes_on(value); i < value->count; i++)
		if (may_have_addresses(value->children[i]))
			return true;
	return cell ? cell->stack_marks & HAS_ADDRESSES : is_builtin(value, TC_BUILTIN_user_stack);
}

static void normalize_operands(struct node *node, void *arg)
{
	struct pass *p = arg;

	for (u32 i = 0; i < node->count; i++) {
		struct node *child = node->children[i];
		const struct type_cell *to =
			is_stack(child) ? flow_destination(p->routine, node, i) : NULL;

		if (!is_stack(child) || !may_have_addresses(child))
			continue;
		if (node->kind == NODE_BINARY || (to && is_normalized_key(to))) {
			node->children[i] = node_builtin(p->t, child->at,
							 TC_BUILTIN_stack_normalize, child, NULL);
			node->children[i]->type = child->type;
		}
	}
}

static void visit_program(struct pass *p, void (*visit)(struct node *node, void *arg))
{
	VEC_FOR_EACH(routine, &p->t->program->routines) {
		p->routine = *routine;
		node_walk(p->routine->body, visit, p);
	}
}

void normalize_stack_keys(struct translation *t)
{
	struct pass p = { .t = t };

	if (!t->program->uses_stacks)
		return;
	mark_globals(&p);
	visit_program(&p, mark_uses);
	spread(&p, pass_need_back);
	visit_program(&p, choose_forms);
	spread(&p, pass_addresses_on);
	visit_program(&p, normalize_operands);
	VEC_FREE(&p.cells);
}
