// SPDX-License-Identifier: GPL-2.0-or-later
/* Which variable a name is, and the statements and operators that take a variable or an array. */
#include "translator/script/bind/binder.h"
#include "translator/script/library/library.h"

/*
 * A script's global may be named like one of the tapset's locals. That does not disturb a function.
 * An alias assigns to it, as in SystemTap, unless it is not something that can be assigned to.
 */
static bool may_see(const struct binder *b, const struct definition *global)
{
	if (global->kind != DEFINES_GLOBAL || (global->is_private && global->file != b->file))
		return false;
	if (b->file->origin != SOURCE_TAPSET || global->file->origin == SOURCE_TAPSET)
		return true;
	return !b->function && !global->name->is_collection && !global->size && !global->wraps;
}

static struct definition *find_declaration(struct binder *b, struct name *name)
{
	struct definition *best = NULL;

	library_load(b->t, name, DEFINES_GLOBAL);
	for (struct definition *global = name->definitions; global; global = global->next) {
		if (!may_see(b, global))
			continue;
		if (global->file == b->file)
			return global;
		if (!best || global->file->origin < best->file->origin)
			best = global;
	}
	return best;
}

struct variable *find_global(struct binder *b, struct name *name)
{
	struct definition *global = find_declaration(b, name);

	if (!global || global->variable)
		return global ? global->variable : NULL;

	struct variable *variable = variable_new(b->t, VARIABLE_GLOBAL, name->text, global->at);
	variable->value = (struct type_cell){ .type = global->type, .why = global->at };
	variable->initial = global->body;
	variable->layout.size = global->size;
	variable->layout.flags = global->wraps ? TC_GLOBAL_WRAPS : 0;
	global->variable = variable;
	library_use(b->t, global->file);
	return variable;
}

static struct variable *find_local(struct binder *b, struct name *name)
{
	struct variable *local = b->locals ? table_get_name(b->locals, name->text) : NULL;

	/* An alias's variable does not hide a global that only the alias could not see. */
	return local && local->kind == VARIABLE_LOCAL && find_declaration(b, name) ? NULL : local;
}

bool is_known_variable(struct binder *b, struct name *name)
{
	return find_local(b, name) || find_declaration(b, name);
}

struct variable *add_local(struct binder *b, const char *name, const struct location *at)
{
	struct variable *variable = variable_new(b->t, VARIABLE_LOCAL, name, at);

	T_PUSH(b->t, &b->routine->locals, variable);
	return variable;
}

/* Otherwise `p[i]` indexes what a pointer points at. */
bool is_array_element(struct binder *b, const struct node *parsed)
{
	if (parsed->kind != NODE_INDEX || parsed->children[0]->kind != NODE_NAME)
		return false;

	struct name *name = parsed->children[0]->name;
	const struct variable *variable = find_local(b, name) ?: find_global(b, name);
	return !variable || !variable->pointee || variable->key_count;
}

const char *why_not_global(struct binder *b, const struct node *parsed, const char *what)
{
	struct nearest nearest = { .wanted = parsed->name->text };
	const struct variable *local = find_local(b, parsed->name);

	if (find_global(b, parsed->name) && !local)
		return NULL;
	library_offer_names(b->t, DEFINES_GLOBAL, &nearest);
	if (nearest.best || (local && local->kind == VARIABLE_PARAMETER))
		return arena_printf(&b->t->arena, "%s must be global, and '%s' is not%s", what,
				    nearest.wanted, did_you_mean(b->t, &nearest));
	return arena_printf(&b->t->arena, "%s must be global; declare this one with 'global %s'",
			    what, nearest.wanted);
}

/* NULL after reporting that it is not one. */
static struct variable *need_global(struct binder *b, const struct node *parsed, const char *what)
{
	const char *why = why_not_global(b, parsed, what);

	if (!why)
		return find_global(b, parsed->name);
	bind_error(b, parsed, "%s", why);
	return NULL;
}

static const char *shape_text(struct translation *t, u32 key_count)
{
	if (!key_count)
		return "no key";
	return arena_printf(&t->arena, "%u key%s", key_count, key_count > 1 ? "s" : "");
}

static void settle_shape(struct translation *t, struct variable *global, u32 key_count,
			 const struct location *at)
{
	bool is_declared_array = global->layout.size || (global->layout.flags & TC_GLOBAL_WRAPS);

	if (key_count > TC_MAX_KEYS) {
		report_error(t, at, "an array has at most %d keys", TC_MAX_KEYS);
	} else if (key_count ? global->initial != NULL : is_declared_array) {
		report_error(t, at, "'%s' has %s here, but is %s", global->name,
			     shape_text(t, key_count), key_count ? "a scalar" : "an array");
		report_note(t, global->at, "it is declared here");
	} else if (!global->shaped_at) {
		variable_set_keys(t, global, key_count, at);
	} else if (global->key_count != key_count) {
		report_error(t, at, "'%s' has %s here, but %s elsewhere", global->name,
			     shape_text(t, key_count), shape_text(t, global->key_count));
		report_note(t, global->shaped_at, "it has %s here",
			    shape_text(t, global->key_count));
	}
}

/* In `counts[execname(), $fd]` the keys are "execname" and "fd". The first use that tells wins. */
static const char *name_of_key(const struct node *parsed)
{
	if (parsed->kind == NODE_NAME || parsed->kind == NODE_CALL)
		return parsed->name->text;
	return parsed->kind == NODE_TARGET || parsed->kind == NODE_MEMBER ? parsed->text : NULL;
}

/* The parsed node's children are the array's name and the keys. */
static struct node *bind_element(struct binder *b, const struct node *parsed, bool is_pattern)
{
	struct variable *array = need_global(b, parsed->children[0], "an array");

	if (!array)
		return bind_failed(b, parsed);

	struct node *node = node_variable(b->t, bound_location(b, parsed->children[0]), array,
					  parsed->count - 1);
	settle_shape(b->t, array, node->count, node->at);
	for (u32 i = 0; i < node->count; i++) {
		const struct node *key = parsed->children[i + 1];

		if (i < TC_MAX_KEYS && !array->key_names[i] && location_in_script(key->at))
			array->key_names[i] = name_of_key(key);
		node->children[i] = is_pattern && key->kind == NODE_WILDCARD ?
					    bind_as(b, NODE_WILDCARD, key, 0) :
					    bind_node(b, key);
	}
	return node;
}

static struct node *bind_name(struct binder *b, const struct node *parsed)
{
	const struct location *at = bound_location(b, parsed);
	struct name *name = parsed->name;
	struct variable *variable = find_local(b, name) ?: find_global(b, name);

	if (!variable && !b->locals) {
		need_global(b, parsed, "a variable in a probe's condition");
		return bind_failed(b, parsed);
	}
	if (!variable && is_print_function(name->text) && location_in_script(at))
		return bind_error(b, parsed, "'%s' takes its arguments in parentheses", name->text);
	if (!variable) {
		variable = add_local(b, name->text, at);
		table_put_name(b->locals, name->text, variable);
	}
	return node_variable(b->t, at, variable, 0);
}

struct node *bind_variable(struct binder *b, const struct node *parsed)
{
	if (parsed->kind == NODE_INDEX)
		return bind_element(b, parsed, false);

	struct node *node = bind_name(b, parsed);
	if (node->kind == NODE_VARIABLE && node->variable->kind == VARIABLE_GLOBAL)
		settle_shape(b->t, node->variable, 0, node->at);
	return node;
}

static void warn_if_captured(struct binder *b, const struct node *lvalue)
{
	const struct variable *variable = lvalue->variable;

	if (b->file->origin != SOURCE_TAPSET || variable->kind != VARIABLE_GLOBAL ||
	    !location_in_script(variable->at))
		return;
	report_warning(b->t, variable->at,
		       "'%s' is also an alias's variable, so the alias overwrites it",
		       variable->name);
	report_note(b->t, lvalue->at, "it does so here");
}

struct node *bind_assignment(struct binder *b, const struct node *parsed)
{
	const struct node *lvalue = parsed->children[0];

	if (!b->locals)
		return bind_error(b, parsed, "a probe's condition cannot assign");
	if (lvalue->kind == NODE_NAME || is_array_element(b, lvalue)) {
		struct node *node = bind_as(b, parsed->kind, parsed, 0);

		if (node->children[0]->kind != NODE_VARIABLE)
			return node;
		warn_if_captured(b, node->children[0]);
		if (node->kind == NODE_ASSIGN && node->children[1]->pointee)
			node->children[0]->variable->pointee = node->pointee =
				node->children[1]->pointee;
		return node;
	}
	if (lvalue->kind != NODE_TARGET && lvalue->kind != NODE_MEMBER &&
	    lvalue->kind != NODE_INDEX && lvalue->kind != NODE_AT_VAR)
		return bind_error(b, parsed,
				  "only a variable or an array's element can be assigned");
	if (!b->t->request->guru && !is_procfs_value(b, lvalue))
		return bind_deferred_error(b, parsed, DEFERRED_SIDE_EFFECT,
					   "writing to a target variable needs guru mode (-g)");
	return bind_target(b, parsed);
}

struct node *bind_membership(struct binder *b, const struct node *parsed)
{
	if (parsed->children[0]->kind == NODE_HISTOGRAM)
		return bind_bucket(b, parsed);

	struct node *node = bind_element(b, parsed, true);
	if (node->kind == NODE_VARIABLE) {
		node->kind = NODE_HAS;
		node->pointee = NULL;
	}
	return node;
}

struct node *bind_delete(struct binder *b, const struct node *parsed)
{
	const struct node *lvalue = parsed->children[0];

	if (lvalue->kind != NODE_NAME && !is_array_element(b, lvalue))
		return bind_error(b, lvalue, "'delete' takes a variable, an array or its elements");
	return NODE(b->t, NODE_DELETE, bound_location(b, parsed),
		    lvalue->kind == NODE_NAME ? bind_name(b, lvalue) :
						bind_element(b, lvalue, true));
}

static struct node *bind_whole_array(struct binder *b, const struct node *parsed)
{
	struct variable *array = need_global(b, parsed, "an array");

	if (!array)
		return bind_failed(b, parsed);
	return node_variable(b->t, bound_location(b, parsed), array, 0);
}

struct node *bind_foreach(struct binder *b, const struct node *parsed)
{
	const struct node *source = parsed->children[FOREACH_SOURCE];

	if (source->kind == NODE_HISTOGRAM)
		return bind_bucket_loop(b, parsed);
	if (source->kind != NODE_NAME && source->kind != NODE_INDEX)
		return bind_error(b, source, "'foreach' takes an array or a histogram");

	struct node *node = node_new(b->t, NODE_FOREACH, bound_location(b, parsed), parsed->count);
	struct node *array = source->kind == NODE_NAME ? bind_whole_array(b, source) :
							 bind_element(b, source, true);
	if (array->kind != NODE_VARIABLE)
		return array;
	settle_shape(b->t, array->variable, parsed->count - FOREACH_KEYS, array->at);
	node->number = parsed->number;
	if ((node->number & ~TC_DESCENDING) >= TC_COLUMN_EXTRACT(0))
		array->variable->aggregate_at = array->variable->aggregate_at ?: array->at;
	if ((node->number & ~TC_DESCENDING) == TC_COLUMN_EXTRACT(TC_EXTRACT_VARIANCE))
		array->variable->layout.flags |= TC_GLOBAL_VARIANCE;

	node->children[FOREACH_SOURCE] = array;
	node->children[FOREACH_LIMIT] = bind_node(b, parsed->children[FOREACH_LIMIT]);
	for (u32 i = FOREACH_VALUE; i < node->count; i++)
		node->children[i] = bind_node(b, parsed->children[i]);
	node->children[FOREACH_BODY] = bind_node(b, parsed->children[FOREACH_BODY]);
	return node;
}
