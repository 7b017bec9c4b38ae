// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Recursive descent straight to steps. While compiling, the targets of SPLIT and JUMP count from
 * their own step, so that a finished run of steps can be copied or moved as it is.
 */
#include "translator/regex/regex.h"

#include <ctype.h>

#include "base/cleanup.h"

#define MAX_DEPTH 100
#define MAX_REPEAT 255
#define UNBOUNDED (-1)
#define SET_STEPS 4

struct compiler {
	const char *pattern, *at;
	struct error *error;
	u32 groups, depth;
	u32 count;
	union tc_regex_step steps[TC_MAX_REGEX_STEPS];
	bool is_too_large;
};

struct byte_set {
	u64 bits[SET_STEPS];
};

static int refuse(struct compiler *c, const char *complaint)
{
	return error_set(c->error, -EINVAL, "%s, at character %td of the regular expression",
			 complaint, c->at - c->pattern + 1);
}

static bool take(struct compiler *c, char letter)
{
	if (*c->at != letter)
		return false;
	c->at++;
	return true;
}

static union tc_regex_step step(enum tc_regex_op op, int x, int y)
{
	return (union tc_regex_step){ .op = op, .x = x, .y = y };
}

static void insert(struct compiler *c, u32 at, union tc_regex_step added)
{
	if (c->count == TC_MAX_REGEX_STEPS) {
		c->is_too_large = true;
		return;
	}
	memmove(&c->steps[at + 1], &c->steps[at], (c->count - at) * sizeof(added));
	c->steps[at] = added;
	c->count++;
}

static void add(struct compiler *c, union tc_regex_step added)
{
	insert(c, c->count, added);
}

static void add_set(struct compiler *c, const struct byte_set *set, bool inverted)
{
	add(c, step(TC_REGEX_SET, 0, 0));
	for (int i = 0; i < SET_STEPS; i++)
		add(c, (union tc_regex_step){ .bits = inverted ? ~set->bits[i] : set->bits[i] });
}

static void include(struct byte_set *set, int byte)
{
	set->bits[byte / 64] |= 1ULL << byte % 64;
}

/* class: "[:" name ":]", after its first two characters. Classes are ASCII's. */
static int parse_class(struct compiler *c, struct byte_set *set)
{
	static const struct {
		const char *name;
		int (*has)(int byte);
	} classes[] = {
		{ "alnum:]", isalnum }, { "alpha:]", isalpha }, { "blank:]", isblank },
		{ "cntrl:]", iscntrl }, { "digit:]", isdigit }, { "graph:]", isgraph },
		{ "lower:]", islower }, { "print:]", isprint }, { "punct:]", ispunct },
		{ "space:]", isspace }, { "upper:]", isupper }, { "xdigit:]", isxdigit },
	};

	for (size_t i = 0; i < ARRAY_SIZE(classes); i++) {
		if (strncmp(c->at, classes[i].name, strlen(classes[i].name)) != 0)
			continue;
		c->at += strlen(classes[i].name);
		for (int byte = 0; byte < 128; byte++)
			if (classes[i].has(byte))
				include(set, byte);
		return 0;
	}
	return refuse(c, "unknown character class");
}

/* member: byte | "[." byte ".]" | "[=" byte "=]". Returns the byte. */
static int parse_member(struct compiler *c)
{
	const char *at = c->at;

	if (!*at)
		return refuse(c, "missing ']'");
	if (at[0] != '[' || (at[1] != '.' && at[1] != '='))
		return (u8)*c->at++;
	if (!at[2] || at[3] != at[1] || at[4] != ']')
		return refuse(c, "a collating element must be one character");
	c->at += strlen("[.x.]");
	return (u8)at[2];
}

/* item: class | member ["-" member] */
static int parse_item(struct compiler *c, struct byte_set *set)
{
	int low, high;

	if (c->at[0] == '[' && c->at[1] == ':') {
		c->at += 2;
		return parse_class(c, set);
	}
	low = high = parse_member(c);
	if (low >= 0 && c->at[0] == '-' && c->at[1] != ']') {
		c->at++;
		high = parse_member(c);
	}
	if (high < 0)
		return high;
	if (high < low)
		return refuse(c, "a range ends before it begins");
	while (low <= high)
		include(set, low++);
	return 0;
}

/* bracket: "[" ["^"] item+ "]" */
static int parse_bracket(struct compiler *c)
{
	bool inverted = take(c, '^');
	struct byte_set set = {};
	int err;

	do
		err = parse_item(c, &set);
	while (!err && !take(c, ']'));
	add_set(c, &set, inverted);
	return err;
}

/* escape: "\" byte */
static int parse_escape(struct compiler *c)
{
	static const char letters[] = "afnrtv", meanings[] = "\a\f\n\r\t\v";
	const char *known = strchr(letters, *c->at);
	u8 byte = *c->at;

	if (!byte)
		return refuse(c, "nothing follows a backslash");
	if (isdigit(byte))
		return refuse(c, "back-references are not supported");
	if (known)
		byte = meanings[known - letters];
	c->at++;
	add(c, step(TC_REGEX_BYTE, byte, byte));
	return 0;
}

static int parse_alternatives(struct compiler *c);

/* group: "(" ["?:"] alternatives ")" */
static int parse_group(struct compiler *c)
{
	bool captures = strncmp(c->at, "?:", 2) != 0;
	int group = (int)c->groups, err;

	if (++c->depth > MAX_DEPTH)
		return refuse(c, "groups are nested more than 100 deep");
	if (captures) {
		c->groups++;
		add(c, step(TC_REGEX_OPEN, group, 0));
	} else {
		c->at += 2;
	}
	err = parse_alternatives(c);
	if (err)
		return err;
	if (captures)
		add(c, step(TC_REGEX_CLOSE, group, 0));
	c->depth--;
	return take(c, ')') ? 0 : refuse(c, "missing ')'");
}

/* atom: group | bracket | escape | "." | "^" | "$" | byte */
static int parse_atom(struct compiler *c)
{
	u8 byte = *c->at;

	if (strchr("*+?", byte))
		return refuse(c, "there is nothing to repeat");
	c->at++;
	switch (byte) {
	case '(':
		return parse_group(c);
	case '[':
		return parse_bracket(c);
	case '\\':
		return parse_escape(c);
	case '^':
	case '$':
		add(c, step(byte == '^' ? TC_REGEX_AT_START : TC_REGEX_AT_END, 0, 0));
		return 0;
	default:
		add(c, byte == '.' ? step(TC_REGEX_BYTE, 0, 255) : step(TC_REGEX_BYTE, byte, byte));
		return 0;
	}
}

/* Repeats the steps from `first` on. */
static void repeat(struct compiler *c, u32 first, int least, int most)
{
	int length = (int)(c->count - first);
	int copies = most == UNBOUNDED ? max_t(int, least, 1) : most;
	AUTO(freep) union tc_regex_step *body = xmemdup(&c->steps[first], length * sizeof(*body));

	c->count = first;
	for (int copy = 0; copy < copies && !c->is_too_large; copy++) {
		/* Leaving one copy out leaves out all that follow. */
		if (copy >= least)
			add(c, step(TC_REGEX_SPLIT, 1,
				    (copies - copy) * (length + 1) + (most == UNBOUNDED)));
		for (int i = 0; i < length; i++)
			add(c, body[i]);
	}
	if (most == UNBOUNDED)
		add(c, step(TC_REGEX_SPLIT, -length, 1));
}

static int parse_count(struct compiler *c, int otherwise)
{
	int count = 0;

	if (!isdigit((u8)*c->at))
		return otherwise;
	while (isdigit((u8)*c->at)) {
		count = count * 10 + *c->at++ - '0';
		count = min_t(int, count, MAX_REPEAT + 1);
	}
	return count;
}

/* interval: "{" [count] ["," [count]] "}" */
static int parse_interval(struct compiler *c, u32 first)
{
	bool is_empty = *c->at == '}';
	int least = parse_count(c, 0);
	int most = take(c, ',') ? parse_count(c, UNBOUNDED) : least;

	if (is_empty || *c->at != '}' || (most != UNBOUNDED && most < least))
		return refuse(c, "malformed interval");
	if (least > MAX_REPEAT || most > MAX_REPEAT)
		return refuse(c, "a count is above 255");
	c->at++;
	repeat(c, first, least, most);
	return 0;
}

/* piece: atom ("*" | "+" | "?" | interval)* */
static int parse_piece(struct compiler *c)
{
	u32 first = c->count;
	int err = parse_atom(c);

	while (!err && !c->is_too_large) {
		if (take(c, '*'))
			repeat(c, first, 0, UNBOUNDED);
		else if (take(c, '+'))
			repeat(c, first, 1, UNBOUNDED);
		else if (take(c, '?'))
			repeat(c, first, 0, 1);
		else if (take(c, '{'))
			err = parse_interval(c, first);
		else
			return 0;
	}
	return err ? err : refuse(c, "it has become too large (the limit is 2048 steps)");
}

/* alternatives: piece* ("|" piece*)* */
static int parse_alternatives(struct compiler *c)
{
	u32 first = c->count, jump = 0;

	for (;;) {
		while (*c->at && *c->at != '|' && *c->at != ')') {
			int err = parse_piece(c);

			if (err)
				return err;
		}
		if (jump)
			c->steps[jump].x = c->count - jump;
		if (!take(c, '|'))
			return 0;
		insert(c, first, step(TC_REGEX_SPLIT, 1, (int)(c->count - first + 2)));
		add(c, step(TC_REGEX_JUMP, 0, 0));
		jump = c->count - 1;
	}
}

static void make_targets_absolute(struct compiler *c)
{
	for (u32 at = 0; at < c->count; at++) {
		union tc_regex_step *fixed = &c->steps[at];

		if (fixed->op == TC_REGEX_SPLIT)
			fixed->y += at;
		if (fixed->op == TC_REGEX_SPLIT || fixed->op == TC_REGEX_JUMP)
			fixed->x += at;
		if (fixed->op == TC_REGEX_SET)
			at += SET_STEPS;
	}
}

int regex_compile(struct tc_builder *builder, const char *pattern, struct error *error)
{
	AUTO(freep) struct compiler *c = NEW(struct compiler);
	int err;

	c->pattern = c->at = pattern;
	c->error = error;
	c->groups = 1;
	err = parse_alternatives(c);
	if (err)
		return err;
	/* SystemTap overlooks one at the very end. */
	if (*c->at && c->at[1])
		return refuse(c, "unmatched ')'");
	add(c, step(TC_REGEX_ACCEPT, 0, 0));
	if (c->is_too_large)
		return refuse(c, "it has become too large (the limit is 2048 steps)");

	make_targets_absolute(c);
	return builder ? (int)tc_build_regex(builder, c->steps, c->count, c->groups) : 0;
}
