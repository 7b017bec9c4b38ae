// SPDX-License-Identifier: GPL-2.0-or-later
/* Binding, by kind of node; and the branches that @defined decides, which are never bound. */
#include "base/cleanup.h"
#include "runtime/image/builtins.h"
#include "translator/regex/regex.h"
#include "translator/script/bind/binder.h"
#include "translator/script/bind/options.h"
#include "translator/script/ir/fold.h"

const struct location *bound_location(struct binder *b, const struct node *parsed)
{
	return location_through(&b->t->arena, parsed->at, b->expanded_from);
}

static struct node *copy_fields(struct binder *b, enum node_kind kind, const struct node *parsed,
				u32 count)
{
	struct node *node = node_new(b->t, kind, bound_location(b, parsed), count);

	node->op = parsed->op;
	node->type = parsed->type;
	node->number = parsed->number;
	node->text = parsed->text;
	return node;
}

struct node *bind_as(struct binder *b, enum node_kind kind, const struct node *parsed, u32 first)
{
	struct node *node = copy_fields(b, kind, parsed, parsed->count - first);

	for (u32 i = 0; i < node->count; i++)
		node->children[i] = bind_node(b, parsed->children[first + i]);
	return node;
}

struct node *bind_deferred_error(struct binder *b, const struct node *parsed,
				 enum deferred_error deferred_error, const char *message)
{
	struct node *node = node_new(b->t, NODE_DEFERRED_ERROR, bound_location(b, parsed), 0);

	node->number = deferred_error;
	node->text = message;
	node->module = deferred_error == DEFERRED_BAD_VARIABLE ? b->context->point : NULL;
	return node;
}

struct node *bind_failed(struct binder *b, const struct node *parsed)
{
	return bind_deferred_error(b, parsed, DEFERRED_OTHER, "");
}

struct node *bind_error(struct binder *b, const struct node *parsed, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	AUTO(freep) char *message = xvasprintf(format, args);
	va_end(args);

	struct node *node = bind_failed(b, parsed);
	report_error(b->t, node->at, "%s", message);
	return node;
}

bool bind_constant(struct binder *b, const struct node *parsed, s64 *ret)
{
	const struct node *node = fold_node(b->t, bind_node(b, parsed));

	if (node->kind != NODE_NUMBER) {
		bind_error(b, parsed, "this must be a constant number");
		return false;
	}
	*ret = node->number;
	return true;
}

/* Sets *ret_truth to 0 or 1 if @defined makes the condition constant, and otherwise to -1. */
static struct node *bind_condition(struct binder *b, const struct node *parsed, int *ret_truth)
{
	u32 decisions = b->decisions;
	struct node *condition = bind_node(b, parsed);

	*ret_truth = -1;
	if (b->decisions == decisions)
		return condition;
	condition = fold_node(b->t, condition);

	const struct node *constant = constant_result(condition);
	if (constant && constant->kind == NODE_NUMBER)
		*ret_truth = constant->number != 0;
	return condition;
}

/* An `if` or a `?:`. */
static struct node *bind_choice(struct binder *b, const struct node *parsed)
{
	int truth;
	struct node *condition = bind_condition(b, parsed->children[0], &truth);

	if (truth >= 0) {
		struct node *taken = bind_node(b, parsed->children[truth ? 1 : 2]);

		if (parsed->kind == NODE_IF)
			return NODE(b->t, NODE_BLOCK, condition->at, condition, taken);
		return condition->kind == NODE_NUMBER ? taken :
							node_sequence(b->t, condition, taken);
	}

	struct node *node = copy_fields(b, parsed->kind, parsed, 3);
	node->children[0] = condition;
	node->children[1] = bind_node(b, parsed->children[1]);
	node->children[2] = bind_node(b, parsed->children[2]);
	if (parsed->kind == NODE_TERNARY)
		node->pointee = node->children[1]->pointee ?: node->children[2]->pointee;
	return node;
}

static struct node *bind_logical(struct binder *b, const struct node *parsed)
{
	struct node *node = copy_fields(b, NODE_LOGICAL, parsed, 2);
	int truth;

	node->children[0] = bind_condition(b, parsed->children[0], &truth);
	if (truth == (parsed->op == TOKEN_OR_ELSE))
		node->children[1] = node_number(b->t, node->at, truth);
	else
		node->children[1] = bind_node(b, parsed->children[1]);
	return node;
}

/* As in SystemTap, a literal count shifts nothing if it is negative, or too large for a literal. */
static struct node *bind_binary(struct binder *b, const struct node *parsed)
{
	struct node *node = bind_as(b, NODE_BINARY, parsed, 0);
	const struct node *count = parsed->children[1];

	if ((parsed->op == TOKEN_SHIFT_LEFT || parsed->op == TOKEN_SHIFT_RIGHT) &&
	    count->kind == NODE_NUMBER &&
	    (count->number < 0 || (count->number > 63 && parsed->children[0]->kind == NODE_NUMBER)))
		node->children[1]->number = 0;
	return node;
}

static void find_deferred_error(struct node *node, void *found)
{
	*(bool *)found |= node->kind == NODE_DEFERRED_ERROR;
}

static struct node *bind_defined(struct binder *b, const struct node *parsed)
{
	const struct node *operand = parsed->children[0];
	bool is_missing = false;

	if (operand->kind == NODE_NAME)
		is_missing = !is_known_variable(b, operand->name);
	else
		node_walk(bind_node(b, operand), find_deferred_error, &is_missing);
	b->decisions++;
	return node_number(b->t, bound_location(b, parsed), !is_missing);
}

static bool writes(const struct node *node, const struct node *variable)
{
	if (!node)
		return false;
	if (node->kind == NODE_ASSIGN || node->kind == NODE_UPDATE || node->kind == NODE_DELETE) {
		const struct node *lvalue = node->children[0];

		while (lvalue->kind == NODE_INDEX || lvalue->kind == NODE_MEMBER)
			lvalue = lvalue->children[0];
		if (lvalue->kind == variable->kind &&
		    (lvalue->kind == NODE_NAME ? lvalue->name == variable->name :
						 !strcmp(lvalue->text, variable->text)))
			return true;
	}
	for (u32 i = 0; i < node->count; i++) {
		if (writes(node->children[i], variable))
			return true;
	}
	return false;
}

static struct node *bind_probewrite(struct binder *b, const struct node *parsed)
{
	const struct node *variable = parsed->children[0];

	if (b->function || (variable->kind != NODE_NAME && variable->kind != NODE_TARGET))
		return bind_error(b, parsed, "@probewrite takes a variable's name, in an alias");
	b->decisions++;
	return node_number(b->t, bound_location(b, parsed),
			   writes(b->context->probe_body, variable));
}

/* For the tapset, so that a function needs only what its probe's kind of site calls for. */
static struct node *bind_site_kind(struct binder *b, const struct node *parsed)
{
	limit_sharing(b->routine, SHARED_IN_CONTEXT);
	return node_number(b->t, bound_location(b, parsed), b->context->site_kind);
}

static struct node *bind_const(struct binder *b, const struct node *parsed)
{
	struct node *value = strcmp(parsed->text, "SITE_KIND") != 0 ?
				     constant_named(b->t, bound_location(b, parsed), parsed->text) :
				     bind_site_kind(b, parsed);

	b->decisions++;
	if (value)
		return value;
	if (b->t->request->guru && parsed->at->source->origin != SOURCE_TAPSET)
		return bind_c_constant(b, parsed);
	return bind_deferred_error(
		b, parsed, DEFERRED_OTHER,
		arena_printf(&b->t->arena,
			     "'%s' is unknown; give it with -D, or read C headers with -g",
			     parsed->text));
}

static struct node *bind_perf(struct binder *b, const struct node *parsed)
{
	const struct location *at = bound_location(b, parsed);

	return node_builtin(b->t, at, TC_BUILTIN_perf_count, node_string(b->t, at, parsed->text),
			    NULL);
}

static struct node *bind_match(struct binder *b, const struct node *parsed)
{
	struct error error;

	if (regex_compile(NULL, parsed->text, &error) >= 0)
		return bind_as(b, NODE_MATCH, parsed, 0);
	return node_sequence(b->t, bind_node(b, parsed->children[0]),
			     bind_deferred_error(b, parsed, DEFERRED_OTHER,
						 arena_strdup(&b->t->arena, error.message)));
}

static struct node *bind_return(struct binder *b, const struct node *parsed)
{
	struct node *node = bind_as(b, NODE_RETURN, parsed, 0);

	if (node->children[0]) {
		b->routine->returns_value = true;
		b->routine->pointee = b->routine->pointee ?: node->children[0]->pointee;
	}
	return node;
}

static struct node *bind_by_type(struct binder *b, const struct node *parsed)
{
	struct node *node = bind_as(b, NODE_BY_TYPE, parsed, 0);

	node->pointee = node->children[0]->pointee;
	return node;
}

static struct node *bind_index(struct binder *b, const struct node *parsed)
{
	if (parsed->children[0]->kind == NODE_HISTOGRAM)
		return bind_bucket(b, parsed);
	return is_array_element(b, parsed) ? bind_variable(b, parsed) : bind_target(b, parsed);
}

static struct node *bind_next(struct binder *b, const struct node *parsed)
{
	return b->function ? bind_next_overload(b, parsed) : bind_as(b, NODE_NEXT, parsed, 0);
}

static struct node *bind_wildcard(struct binder *b, const struct node *parsed)
{
	return bind_error(b, parsed, "'*' can be a key only with 'in', 'delete' and 'foreach'");
}

static struct node *(*const binders[])(struct binder *b, const struct node *parsed) = {
	[NODE_NAME] = bind_variable,
	[NODE_CALL] = bind_call,
	[NODE_INDEX] = bind_index,
	[NODE_IN] = bind_membership,
	[NODE_TARGET] = bind_target,
	[NODE_GROUP] = bind_target,
	[NODE_AT_VAR] = bind_target,
	[NODE_CAST] = bind_target,
	[NODE_ENUM] = bind_target,
	[NODE_ENUM_NAME] = bind_target,
	[NODE_MEMBER] = bind_target,
	[NODE_ADDRESS] = bind_target,
	[NODE_PRETTY] = bind_target,
	[NODE_DEFINED] = bind_defined,
	[NODE_PROBEWRITE] = bind_probewrite,
	[NODE_CONST] = bind_const,
	[NODE_PERF] = bind_perf,
	[NODE_EMBEDDED] = bind_embedded,
	[NODE_WILDCARD] = bind_wildcard,
	[NODE_BINARY] = bind_binary,
	[NODE_LOGICAL] = bind_logical,
	[NODE_TERNARY] = bind_choice,
	[NODE_MATCH] = bind_match,
	[NODE_ASSIGN] = bind_assignment,
	[NODE_UPDATE] = bind_assignment,
	[NODE_SAMPLE] = bind_sample,
	[NODE_EXTRACT] = bind_extraction,
	[NODE_HISTOGRAM] = bind_histogram,
	[NODE_BY_TYPE] = bind_by_type,
	[NODE_ENTRY] = bind_entry,
	[NODE_IF] = bind_choice,
	[NODE_FOREACH] = bind_foreach,
	[NODE_NEXT] = bind_next,
	[NODE_RETURN] = bind_return,
	[NODE_DELETE] = bind_delete,
};

static struct node *refuse_as_too_large(struct binder *b, const struct node *parsed)
{
	if (b->t->diagnostics.errors)
		return bind_failed(b, parsed);
	if (b->depth == MAX_CALL_NESTING)
		return bind_error(b, parsed,
				  "calls, and the statements around them, nest more than %d deep",
				  MAX_CALL_NESTING);
	return bind_error(b, parsed, "the script comes to more than %d operations", MAX_NODES);
}

struct node *bind_node(struct binder *b, const struct node *parsed)
{
	if (!parsed)
		return NULL;
	if (b->depth == MAX_CALL_NESTING || b->t->node_count > MAX_NODES)
		return refuse_as_too_large(b, parsed);

	b->depth++;
	struct node *node = binders[parsed->kind] ? binders[parsed->kind](b, parsed) :
						    bind_as(b, parsed->kind, parsed, 0);
	b->depth--;
	node->should_act |= parsed->should_act;
	return node;
}
