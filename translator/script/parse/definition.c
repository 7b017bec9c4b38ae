// SPDX-License-Identifier: GPL-2.0-or-later
/* The top level of a file: probes, aliases, functions and globals. */
#include "translator/script/parse/parser.h"

static struct definition *add(struct parser *p, definition_list *to, enum definition_kind kind,
			      const struct location *at)
{
	struct definition *definition = T_NEW(p->t, struct definition);

	definition->kind = kind;
	definition->file = p->file;
	definition->at = at;
	T_PUSH(p->t, to, definition);
	return definition;
}

/* type: "long" | "string" */
static enum value_type parse_type(struct parser *p)
{
	if (token_is_word(p->next, "long") || token_is_word(p->next, "string"))
		return token_is_word(parser_take(p), "long") ? TYPE_LONG : TYPE_STRING;
	parser_expected(p, "'long' or 'string'");
	return TYPE_UNKNOWN;
}

static enum value_type parse_annotation(struct parser *p)
{
	return parser_accept(p, TOKEN_COLON) ? parse_type(p) : TYPE_UNKNOWN;
}

static void parse_size(struct parser *p, struct definition *global)
{
	const struct token *opener = parser_take(p), *first = p->next;
	s64 size = parse_integer(p);

	if (size < 1 || size > INT_MAX)
		parser_fail(p, &first->at, "an array's size must be from 1 to %d", INT_MAX);
	global->size = size;
	parser_close(p, TOKEN_CLOSE_BRACKET, opener);
}

static void parse_initialiser(struct parser *p, struct definition *global)
{
	const struct location *at = &p->next->at;

	if (global->size || global->wraps)
		parser_fail(p, at, "an array cannot have an initial value");
	else if (parser_sees(p, TOKEN_STRING))
		global->body = node_string(p->t, at, parse_string(p));
	else if (parser_sees(p, TOKEN_NUMBER) || parser_sees(p, TOKEN_MINUS))
		global->body = node_number(p->t, at, parse_integer(p));
	else
		parser_expected(p, "a string or a number");
}

/* globals: name [":" type] ["%"] ["[" NUMBER "]"] ["=" literal], ... */
static void parse_globals(struct parser *p, definition_list *to, bool is_private)
{
	do {
		struct definition *global = add(p, to, DEFINES_GLOBAL, &p->next->at);

		global->is_private = is_private;
		global->name = parse_identifier(p, "the name of a global");
		global->type = parse_annotation(p);
		global->wraps = parser_accept(p, TOKEN_PERCENT);
		if (parser_sees(p, TOKEN_OPEN_BRACKET))
			parse_size(p, global);
		if (parser_accept(p, TOKEN_ASSIGN))
			parse_initialiser(p, global);
	} while (parser_accept(p, TOKEN_COMMA));
}

static void parse_parameter(struct parser *p, struct definition *function)
{
	struct parameter parameter = { .at = &p->next->at };

	parameter.name = parse_identifier(p, "the name of a parameter");
	parameter.type = parse_annotation(p);
	if (function->parameters.count == TC_MAX_OPERANDS)
		parser_fail(p, parameter.at, "a function has at most %d parameters",
			    TC_MAX_OPERANDS);
	VEC_FOR_EACH(other, &function->parameters) {
		if (other->name == parameter.name)
			parser_fail(p, parameter.at, "there are two parameters called '%s'",
				    parameter.name->text);
	}
	T_PUSH(p->t, &function->parameters, parameter);
}

/* function: name [":" type] "(" [name [":" type], ...] ")" [":" NUMBER] (block | EMBEDDED_C) */
static void parse_function(struct parser *p, definition_list *to, bool is_private)
{
	struct definition *function = add(p, to, DEFINES_FUNCTION, &p->next->at);

	function->is_private = is_private;
	function->name = parse_identifier(p, "the name of a function");
	function->type = parse_annotation(p);

	const struct token *opener = p->next;
	parser_expect(p, TOKEN_OPEN_PAREN);
	while (!parser_sees(p, TOKEN_CLOSE_PAREN)) {
		parse_parameter(p, function);
		if (!parser_accept(p, TOKEN_COMMA))
			break;
	}
	parser_close(p, TOKEN_CLOSE_PAREN, opener);
	function->priority = p->file->origin != SOURCE_SCRIPT;
	if (parser_accept(p, TOKEN_COLON)) {
		const struct location *at = &p->next->at;

		function->priority = parse_integer(p);
		if (function->priority < 1)
			parser_fail(p, at, "a priority must be at least 1");
	}

	p->in_function = true;
	if (parser_sees(p, TOKEN_EMBEDDED_C)) {
		struct node *c = parse_embedded_c(p, C_FUNCTION);

		function->body = NODE(p->t, NODE_RETURN, c->at, c);
	} else {
		function->body = parse_block(p);
	}
	p->in_function = false;
}

static struct name *alias_name(struct parser *p, const struct point *point)
{
	VEC_FOR_EACH(component, &point->components) {
		if (strchr(component->name, '*'))
			parser_fail(p, &point->at, "an alias's name cannot hold a wildcard");
	}
	if (point->is_optional || point->condition)
		parser_fail(p, &point->at, "'?', '!' and conditions go after an alias's '='");
	return name_of(p->t, point_text(p->t, point->components.items, point->components.count));
}

/* After the names: "=" points block ["," block] | "+=" points block */
static void parse_alias(struct parser *p, definition_list *to, const point_list *names)
{
	bool is_epilogue = parser_take(p)->kind == TOKEN_UPDATE;
	struct node *prologue = NULL, *epilogue = NULL;
	point_list points = {};

	parse_points(p, &points);
	if (!is_epilogue)
		prologue = parse_block(p);
	if (is_epilogue || parser_accept(p, TOKEN_COMMA))
		epilogue = parse_block(p);
	VEC_FOR_EACH(name, names) {
		struct definition *alias = add(p, to, DEFINES_ALIAS, &name->at);

		alias->name = alias_name(p, name);
		alias->points = points;
		alias->body = prologue;
		alias->epilogue = epilogue;
	}
}

/* probe: points (block | alias) */
static void parse_probe(struct parser *p, definition_list *to)
{
	const struct location *keyword_at = &p->next[-1].at, *at = &p->next->at;
	point_list points = {};

	parse_points(p, &points);
	if (parser_sees(p, TOKEN_ASSIGN) ||
	    (parser_sees(p, TOKEN_UPDATE) && p->next->op == TOKEN_PLUS)) {
		parse_alias(p, to, &points);
		return;
	}

	struct definition *probe = add(p, to, DEFINES_PROBE, at);
	probe->keyword_at = keyword_at;
	probe->points = points;
	probe->body = parse_block(p);
}

static void parse_c_block(struct parser *p, definition_list *to)
{
	struct node *code = parse_embedded_c(p, C_BLOCK);

	add(p, to, DEFINES_C, code->at)->body = code;
}

static void fail_at_top_level(struct parser *p)
{
	const struct token *found = p->next;
	struct nearest nearest = { .wanted = found->kind == TOKEN_WORD ? found->name->text : "" };

	parser_expected(p, "'probe', 'function' or 'global'");
	nearest_offer(&nearest, "probe");
	nearest_offer(&nearest, "function");
	nearest_offer(&nearest, "global");
	nearest_offer(&nearest, "private");
	if (nearest.best)
		report_note(p->t, NULL, "did you mean '%s'?", nearest.best);
	else if (found->kind == TOKEN_CLOSE_BRACE)
		report_note(p->t, NULL, "this '}' closes nothing");
	else if (found->kind == TOKEN_WORD)
		report_note(p->t, NULL,
			    "statements go inside a probe, as in 'probe begin { ... }'");
}

/* definition: "probe" probe | ["private"] ("function" function | "global" globals) | ... */
static void parse_definition(struct parser *p, definition_list *to)
{
	bool is_private = parser_accept(p, TOKEN_PRIVATE);

	if (parser_accept(p, TOKEN_FUNCTION))
		parse_function(p, to, is_private);
	else if (parser_accept(p, TOKEN_GLOBAL) || is_private)
		parse_globals(p, to, is_private);
	else if (parser_accept(p, TOKEN_PROBE))
		parse_probe(p, to);
	else if (parser_sees(p, TOKEN_EMBEDDED_C))
		parse_c_block(p, to);
	else if (!parser_accept(p, TOKEN_SEMICOLON))
		fail_at_top_level(p);
}

int parse_definitions(struct translation *t, const struct location *range, definition_list *to)
{
	struct parser p;

	if (parser_start(&p, t, range))
		return -EINVAL;
	while (!parser_sees(&p, TOKEN_END))
		parse_definition(&p, to);
	return p.has_failed ? -EINVAL : 0;
}
