// SPDX-License-Identifier: GPL-2.0-or-later
/* The print family, whose members take any number of arguments and so are not in the tapset. */
#include "base/cleanup.h"
#include "runtime/image/format.h"
#include "translator/script/bind/binder.h"
#include "translator/script/ir/fold.h"

static const struct print_function {
	const char *name;
	enum { TAKES_VALUES, TAKES_FORMAT, TAKES_DELIMITER } takes;
	const char *ending;
} print_functions[] = {
	{ "printf", TAKES_FORMAT, "" },	       { "sprintf", TAKES_FORMAT, "" },
	{ "print", TAKES_VALUES, "" },	       { "sprint", TAKES_VALUES, "" },
	{ "println", TAKES_VALUES, "\n" },     { "sprintln", TAKES_VALUES, "\n" },
	{ "printd", TAKES_DELIMITER, "" },     { "sprintd", TAKES_DELIMITER, "" },
	{ "printdln", TAKES_DELIMITER, "\n" }, { "sprintdln", TAKES_DELIMITER, "\n" },
};

static const struct print_function *find_print_function(const char *name)
{
	for (size_t i = 0; i < ARRAY_SIZE(print_functions); i++) {
		if (!strcmp(print_functions[i].name, name))
			return &print_functions[i];
	}
	return NULL;
}

bool is_print_function(const char *name)
{
	return find_print_function(name);
}

void offer_print_names(struct nearest *nearest)
{
	for (size_t i = 0; i < ARRAY_SIZE(print_functions); i++)
		nearest_offer(nearest, print_functions[i].name);
}

/* NULL after an error. */
static const char *bind_literal(struct binder *b, const struct node *call, const char *what)
{
	const struct node *first =
		call->count ? fold_node(b->t, bind_node(b, call->children[0])) : NULL;

	if (first && first->kind == NODE_STRING)
		return first->text;
	bind_error(b, first ? call->children[0] : call, "the %s of '%s' must be a string literal",
		   what, call->name->text);
	return NULL;
}

static bool check_format(struct binder *b, const struct node *call, const char *format)
{
	char types[TC_MAX_OPERANDS + 1];
	const char *why;
	int wanted = tc_format_types(format, types, &why);
	u32 given = call->count - 1;

	if (wanted < 0)
		bind_error(b, call->children[0], "bad format: %s", why);
	else if ((u32)wanted != given)
		bind_error(b, call->children[given > (u32)wanted ? wanted + 1 : 0],
			   "the format takes %d argument%s, but is given %u", wanted,
			   wanted == 1 ? "" : "s", given);
	return wanted >= 0 && (u32)wanted == given;
}

/* Before SystemTap 1.3, a pointer had all its digits. */
static const char *widen_pointers(struct translation *t, const char *format)
{
	AUTO(buffer_release) struct buffer wide = {};

	for (const char *at = format; *at; at++) {
		buffer_add(&wide, at, 1);
		if (at[0] == '%' && at[1] == '%')
			buffer_add(&wide, ++at, 1);
		else if (at[0] == '%' && at[1] == 'p')
			buffer_add_text(&wide, ".16");
	}
	return arena_strdup(&t->arena, buffer_text(&wide));
}

static bool read_literal(struct binder *b, const struct node *call,
			 const struct print_function *function, struct print *print)
{
	if (function->takes == TAKES_FORMAT) {
		print->format = bind_literal(b, call, "format");
		if (print->format && language_predates(b->t, b->file, "1.3"))
			print->format = widen_pointers(b->t, print->format);
		return print->format && check_format(b, call, print->format);
	}
	print->delimiter =
		function->takes == TAKES_DELIMITER ? bind_literal(b, call, "delimiter") : "";
	return print->delimiter;
}

struct node *bind_print(struct binder *b, const struct node *parsed)
{
	const struct print_function *function = find_print_function(parsed->name->text);

	if (!function)
		return NULL;
	if (function->takes == TAKES_DELIMITER && parsed->count < 3)
		return bind_error(b, parsed, "'%s' takes a delimiter, and then two or more values",
				  function->name);
	if (function->takes == TAKES_VALUES && !*function->ending && !parsed->count)
		return bind_error(b, parsed, "'%s' takes one or more values", function->name);

	struct print *print = T_NEW(b->t, struct print);
	print->ending = function->ending;
	print->to_string = function->name[0] == 's';
	if (!read_literal(b, parsed, function, print))
		return bind_failed(b, parsed);

	struct node *node = bind_as(b, NODE_PRINT, parsed, function->takes != TAKES_VALUES);
	if (node->count > TC_MAX_OPERANDS)
		return bind_error(b, parsed, "'%s' takes at most %d values", function->name,
				  TC_MAX_OPERANDS);
	/* A histogram ends with an empty line of its own. */
	if (node->count == 1 && node->children[0]->kind == NODE_HISTOGRAM)
		print->ending = "";
	node->print = print;
	return node;
}
