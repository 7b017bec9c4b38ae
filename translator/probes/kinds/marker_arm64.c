// SPDX-License-Identifier: GPL-2.0-or-later
/* Operands in arm64's syntax. The parsers return NULL for what they do not understand. */
#include <ctype.h>

#include "runtime/stack/arm64.h"
#include "translator/probes/kinds/marker_operand.h"

struct operand {
	struct probe_scope *scope;
	char *at;
};

static bool take(struct operand *operand, const char *text)
{
	operand->at += strspn(operand->at, " ");
	if (strncmp(operand->at, text, strlen(text)) != 0)
		return false;
	operand->at += strlen(text);
	return true;
}

/* register: "sp" | ( "x" | "w" ) ( NUMBER | "zr" ) */
static const struct fetch *parse_register(struct operand *operand)
{
	struct probes *probes = operand->scope->probes;

	if (take(operand, "sp"))
		return fetch_register(probes, TC_ARM64_SP);
	if (take(operand, "xzr") || take(operand, "wzr"))
		return fetch_constant(probes, 0);

	char kind = *operand->at;
	if ((kind != 'x' && kind != 'w') || !isdigit((u8)operand->at[1]))
		return NULL;

	u64 number = strtoull(operand->at + 1, &operand->at, 10);
	return number > TC_ARM64_LR ? NULL :
				      fetch_bits(probes, fetch_register(probes, number), 0,
						 kind == 'w' ? 32 : 64, false);
}

/* The offset in its page of: SYMBOL [ ( "+" | "-" ) NUMBER ] */
static const struct fetch *parse_low_bits(struct operand *operand)
{
	struct binary *binary = operand->scope->binary;
	size_t length = strcspn(operand->at, "+-]");
	AUTO(freep) char *name = xasprintf("%.*s", (int)length, operand->at);
	struct symbol_range range = symbols_named(&binary->symbols, name);
	u64 addend = strtoull(operand->at + length, &operand->at, 0);

	if (range.count != 1)
		return NULL;

	u64 address = address_to_link(binary->file->link_base, range.items->address).value;
	return fetch_constant(binary->probes, (s64)((address + addend) & 0xfff));
}

/* value: register | [ "#" ] ( NUMBER | ":lo12:" SYMBOL ) */
static const struct fetch *parse_value(struct operand *operand)
{
	take(operand, "#");
	if (take(operand, ":lo12:"))
		return parse_low_bits(operand);
	if (!isdigit((u8)operand->at[*operand->at == '-']))
		return parse_register(operand);
	return fetch_constant(operand->scope->probes, (s64)strtoull(operand->at, &operand->at, 0));
}

/* offset: value [ "," ( "lsl" | "uxtw" | "sxtw" | "sxtx" ) [ [ "#" ] NUMBER ] ] */
static const struct fetch *parse_offset(struct operand *operand)
{
	struct probes *probes = operand->scope->probes;
	const struct fetch *offset = parse_value(operand);

	if (!offset || !take(operand, ","))
		return offset;
	if (take(operand, "sxtw"))
		offset = fetch_bits(probes, offset, 0, 32, true);
	else if (!take(operand, "lsl") && !take(operand, "uxtw") && !take(operand, "sxtx"))
		return NULL;
	take(operand, "#");

	u64 shift = strtoull(operand->at, &operand->at, 10);
	return shift <= 4 ? fetch_with(probes, FETCH_MULTIPLY, offset, 1 << shift) : NULL;
}

/* address: register [ "," offset ] "]" */
static const struct fetch *parse_address(struct operand *operand)
{
	const struct fetch *address = parse_register(operand);

	if (address && take(operand, ",")) {
		const struct fetch *offset = parse_offset(operand);

		address = offset ?
				  fetch_binary(operand->scope->probes, FETCH_ADD, address, offset) :
				  NULL;
	}
	return take(operand, "]") ? address : NULL;
}

/* operand: value | "[" address */
bool arm64_parse_operand(struct probe_scope *scope, char *text, struct location *ret)
{
	struct operand operand = { scope, text };
	bool in_memory = take(&operand, "[");
	const struct fetch *fetch = in_memory ? parse_address(&operand) : parse_value(&operand);

	if (!fetch || *operand.at)
		return false;
	*ret = location_whole(scope->probes, in_memory ? PART_IN_MEMORY : PART_COMPUTED, fetch);
	return true;
}
