// SPDX-License-Identifier: GPL-2.0-or-later
/* Probe points. Braces are multiplied out here, so no later pass meets them. */
#include "base/cleanup.h"
#include "translator/script/ir/print.h"
#include "translator/script/parse/parser.h"

static void parse_product(struct parser *p, point_list *ret);

static bool is_name_part(const struct token *token)
{
	return token_is_word_or_keyword(token) || token->kind == TOKEN_STAR ||
	       token->kind == TOKEN_NUMBER;
}

/* Words, stars and numbers with no space between them. */
static const char *parse_component_name(struct parser *p)
{
	AUTO(buffer_release) struct buffer name = {};

	if (!is_name_part(p->next) || parser_sees(p, TOKEN_NUMBER)) {
		parser_expected(p, "a probe point");
		return "";
	}
	do {
		const struct token *part = parser_take(p);

		if (part->kind == TOKEN_NUMBER)
			buffer_printf(&name, "%lld", part->number);
		else
			buffer_add_text(&name, part->kind == TOKEN_STAR ? "*" : part->name->text);
	} while (is_name_part(p->next) && !p->next->follows_space && name.size < MAX_POINT_NAME);
	if (name.size >= MAX_POINT_NAME)
		parser_fail(p, &p->next[-1].at, "this name has %d bytes or more", MAX_POINT_NAME);
	return arena_strdup(&p->t->arena, buffer_text(&name));
}

/* component: name ["(" (string | number) ")"] */
static struct point_component parse_component(struct parser *p)
{
	struct point_component component = { .name = parse_component_name(p) };
	const struct token *opener = p->next;

	if (!parser_accept(p, TOKEN_OPEN_PAREN))
		return component;
	if (parser_sees(p, TOKEN_STRING)) {
		component.argument = POINT_STRING;
		component.string = parse_string(p);
	} else if (parser_sees(p, TOKEN_NUMBER) || parser_sees(p, TOKEN_MINUS)) {
		component.argument = POINT_NUMBER;
		component.number = parse_integer(p);
	} else {
		parser_expected(p, "a string in double quotes or a number");
	}
	parser_close(p, TOKEN_CLOSE_PAREN, opener);
	return component;
}

static void add_point(struct parser *p, point_list *to, const struct point *point)
{
	if (++p->points > MAX_POINTS)
		parser_fail(p, &p->next[-1].at, "this file comes to more than %d probe points",
			    MAX_POINTS);
	else
		T_PUSH(p->t, to, *point);
}

/* ["?" | "!"] ["if" "(" expression ")"], for each of the points */
static void parse_modifiers(struct parser *p, point_list *points)
{
	bool is_sufficient = parser_accept(p, TOKEN_BANG);
	bool is_optional = is_sufficient || parser_accept(p, TOKEN_QUESTION);
	struct node *condition = parser_accept(p, TOKEN_IF) ? parse_condition(p) : NULL;

	VEC_FOR_EACH(point, points) {
		point->is_sufficient |= is_sufficient;
		point->is_optional |= is_optional;
		if (condition && point->condition)
			point->condition = parser_check_height(
				p, node_binary(p->t, condition->at, TOKEN_AND_ALSO,
					       point->condition, condition));
		else if (condition)
			point->condition = condition;
	}
}

/* From the first token to the last that was taken, if they stand in one text. */
static struct location span_from(const struct parser *p, const struct token *first)
{
	struct location at = first->at;
	const struct location *last = p->next > first ? &p->next[-1].at : &at;

	if (last->source == at.source && last->expanded_from == at.expanded_from &&
	    last->offset >= at.offset)
		at.length = last->offset + last->length - at.offset;
	return at;
}

/* points: product modifiers ("," product modifiers)* */
void parse_points(struct parser *p, point_list *to)
{
	do {
		const struct token *first = p->next;
		point_list product = {};

		parse_product(p, &product);

		struct location at = span_from(p, first);
		parse_modifiers(p, &product);
		VEC_FOR_EACH(point, &product) {
			point->at = at;
			add_point(p, to, point);
		}
	} while (parser_accept(p, TOKEN_COMMA));
}

/* factor: component | "{" points "}" */
static void parse_factor(struct parser *p, point_list *ret)
{
	const struct token *opener = p->next;
	struct point point = {};

	if (!parser_accept(p, TOKEN_OPEN_BRACE)) {
		T_PUSH(p->t, &point.components, parse_component(p));
		T_PUSH(p->t, ret, point);
		return;
	}
	parser_descend(p);
	parse_points(p, ret);
	parser_close(p, TOKEN_CLOSE_BRACE, opener);
	p->depth--;
}

static struct point join(struct parser *p, const struct point *head, const struct point *tail)
{
	struct point point = *tail;

	if (head->is_optional || head->condition)
		parser_fail(p, &head->at, "'?', '!' and conditions go at the end of a probe point");
	if (head->components.count + tail->components.count > MAX_POINT_COMPONENTS)
		parser_fail(p, &p->next[-1].at, "a probe point has at most %d components",
			    MAX_POINT_COMPONENTS);
	point.components = (component_list){};
	VEC_FOR_EACH(component, &head->components)
		T_PUSH(p->t, &point.components, *component);
	VEC_FOR_EACH(component, &tail->components)
		T_PUSH(p->t, &point.components, *component);
	return point;
}

/* product: factor ("." factor)* */
static void parse_product(struct parser *p, point_list *ret)
{
	parse_factor(p, ret);
	while (parser_accept(p, TOKEN_DOT)) {
		point_list heads = *ret, tails = {};

		*ret = (point_list){};
		parse_factor(p, &tails);
		for (size_t i = 0; i < heads.count * tails.count && !p->has_failed; i++) {
			struct point point = join(p, &heads.items[i / tails.count],
						  &tails.items[i % tails.count]);

			add_point(p, ret, &point);
		}
	}
}

int parse_point_list(struct translation *t, const struct location *range, point_list *to)
{
	struct parser p;

	if (parser_start(&p, t, range))
		return -EINVAL;
	parse_points(&p, to);
	if (!parser_sees(&p, TOKEN_END))
		parser_expected(&p, "the end of the probe point");
	return p.has_failed ? -EINVAL : 0;
}
