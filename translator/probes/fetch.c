// SPDX-License-Identifier: GPL-2.0-or-later
#include "translator/probes/fetch.h"

#include "translator/probes/session.h"

#define MAX_VISITS 4096

static_assert(sizeof(struct fetch) == 16 + 3 * sizeof(void *), "a hash key must have no padding");

static const struct fetch *intern(struct probes *probes, struct fetch wanted)
{
	struct fetch *fetch = table_get(&probes->fetches, &wanted, sizeof(wanted));

	if (!fetch) {
		fetch = arena_memdup(&probes->arena, &wanted, sizeof(wanted));
		table_put(&probes->fetches, &wanted, sizeof(wanted), fetch);
	}
	return fetch;
}

const struct fetch *fetch_constant(struct probes *probes, s64 number)
{
	return intern(probes, (struct fetch){ .kind = FETCH_CONSTANT, .number = number });
}

const struct fetch *fetch_operand(struct probes *probes, u32 number)
{
	return intern(probes, (struct fetch){ .kind = FETCH_OPERAND, .number = number });
}

const struct fetch *fetch_call(struct probes *probes, const char *builtin, const struct fetch *left,
			       const struct fetch *right)
{
	char *name = table_get_name(&probes->builtin_names, builtin);

	if (!name) {
		name = arena_strdup(&probes->arena, builtin);
		table_put_name(&probes->builtin_names, builtin, name);
	}
	return intern(probes,
		      (struct fetch){
			      .kind = FETCH_CALL, .builtin = name, .left = left, .right = right });
}

static bool fold(enum fetch_op op, u64 left, u64 right, u64 *ret)
{
	switch (op) {
	case FETCH_ADD:
		*ret = left + right;
		return true;
	case FETCH_MULTIPLY:
		*ret = left * right;
		return true;
	case FETCH_AND:
		*ret = left & right;
		return true;
	case FETCH_SHIFT_LEFT:
		*ret = left << (right & 63);
		return true;
	case FETCH_SHIFT_RIGHT:
		*ret = (s64)left >> (right & 63);
		return true;
	default:
		return false;
	}
}

static bool changes_nothing(enum fetch_op op, s64 right)
{
	if (op == FETCH_MULTIPLY)
		return right == 1;
	return !right && (op == FETCH_ADD || op == FETCH_XOR || op == FETCH_SHIFT_LEFT ||
			  op == FETCH_SHIFT_RIGHT || op == FETCH_SHIFT_RIGHT_UNSIGNED);
}

const struct fetch *fetch_binary(struct probes *probes, enum fetch_op op, const struct fetch *left,
				 const struct fetch *right)
{
	u64 folded;

	if (right->kind == FETCH_CONSTANT) {
		if (changes_nothing(op, right->number))
			return left;
		if (left->kind == FETCH_CONSTANT && fold(op, left->number, right->number, &folded))
			return fetch_constant(probes, (s64)folded);
		if (op == FETCH_ADD && left->kind == FETCH_BINARY && left->op == FETCH_ADD &&
		    left->right->kind == FETCH_CONSTANT)
			return fetch_binary(probes, op, left->left,
					    fetch_binary(probes, op, left->right, right));
	}
	return intern(
		probes,
		(struct fetch){ .kind = FETCH_BINARY, .op = op, .left = left, .right = right });
}

const struct fetch *fetch_with(struct probes *probes, enum fetch_op op, const struct fetch *left,
			       s64 right)
{
	return fetch_binary(probes, op, left, fetch_constant(probes, right));
}

const struct fetch *fetch_both(struct probes *probes, const struct fetch *first,
			       const struct fetch *second)
{
	return first && second ? fetch_binary(probes, FETCH_LOGICAL_AND, first, second) :
	       first	       ?:
				 second;
}

const struct fetch *fetch_entry_value(struct probes *probes, const struct fetch *frame, s64 saver)
{
	return intern(probes,
		      (struct fetch){ .kind = FETCH_ENTRY_VALUE, .number = saver, .left = frame });
}

const struct fetch *fetch_register(struct probes *probes, u32 number)
{
	return fetch_call(probes, "register", fetch_constant(probes, number), NULL);
}

const struct fetch *fetch_vector(struct probes *probes, u32 number, u32 word)
{
	return fetch_call(probes, "vector_register", fetch_constant(probes, number),
			  fetch_constant(probes, word));
}

const struct fetch *fetch_memory(struct probes *probes, bool is_user, const struct fetch *address,
				 u32 size)
{
	u32 low = 1U << (31 - __builtin_clz(size));
	const struct fetch *word = fetch_call(probes, is_user ? "read_user" : "read_kernel",
					      address, fetch_constant(probes, low));

	if (low == size)
		return word;

	/* Rounding the size up instead could reach into a page that is not mapped. */
	const struct fetch *high = fetch_memory(
		probes, is_user, fetch_with(probes, FETCH_ADD, address, low), size - low);
	return fetch_binary(probes, FETCH_OR, word,
			    fetch_with(probes, FETCH_SHIFT_LEFT, high, 8LL * low));
}

bool fetch_is_call_of(const struct fetch *fetch, const char *builtin)
{
	return fetch->kind == FETCH_CALL && !strcmp(fetch->builtin, builtin);
}

bool fetch_reads_memory(const struct fetch *fetch)
{
	return fetch_is_call_of(fetch, "read_user") || fetch_is_call_of(fetch, "read_kernel");
}

static bool is_operand(const struct fetch *fetch)
{
	return fetch->kind == FETCH_OPERAND;
}

static bool is_register(const struct fetch *fetch)
{
	return fetch_is_call_of(fetch, "register") || fetch_is_call_of(fetch, "vector_register");
}

/* A small graph can stand for a vast tree, which is then taken to have one. */
static bool has_node(const struct fetch *fetch, bool (*is_wanted)(const struct fetch *fetch),
		     u32 *visits)
{
	return fetch && (++*visits > MAX_VISITS || is_wanted(fetch) ||
			 has_node(fetch->left, is_wanted, visits) ||
			 has_node(fetch->right, is_wanted, visits));
}

bool fetch_has_operand(const struct fetch *fetch)
{
	return has_node(fetch, is_operand, &(u32){ 0 });
}

bool fetch_has_register(const struct fetch *fetch)
{
	return has_node(fetch, is_register, &(u32){ 0 });
}

static bool is_read_of(const struct fetch *word, u32 width)
{
	return fetch_reads_memory(word) && word->right->number * 8 == width;
}

const struct fetch *fetch_bits(struct probes *probes, const struct fetch *word, u32 first,
			       u32 width, bool is_signed)
{
	if (is_signed || width == 64) {
		word = fetch_with(probes, FETCH_SHIFT_LEFT, word, 64 - first - width);
		return fetch_with(probes, FETCH_SHIFT_RIGHT, word, 64 - width);
	}
	if (!first && is_read_of(word, width))
		return word;
	word = fetch_with(probes, FETCH_SHIFT_RIGHT, word, first);
	return fetch_with(probes, FETCH_AND, word, (s64)((1ULL << width) - 1));
}
