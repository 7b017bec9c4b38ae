// SPDX-License-Identifier: GPL-2.0-or-later
/* Operands in AT&T syntax. The parsers return NULL for what they do not understand. */
#include <ctype.h>

#include "translator/probes/binary/machine.h"
#include "translator/probes/kinds/marker_operand.h"

/* By DWARF number: the names of all 64, the low 32, 16 and 8 bits, and the next 8. */
static const char *const register_names[][5] = {
	{ "rax", "eax", "ax", "al", "ah" }, { "rdx", "edx", "dx", "dl", "dh" },
	{ "rcx", "ecx", "cx", "cl", "ch" }, { "rbx", "ebx", "bx", "bl", "bh" },
	{ "rsi", "esi", "si", "sil" },	    { "rdi", "edi", "di", "dil" },
	{ "rbp", "ebp", "bp", "bpl" },	    { "rsp", "esp", "sp", "spl" },
	{ "r8", "r8d", "r8w", "r8b" },	    { "r9", "r9d", "r9w", "r9b" },
	{ "r10", "r10d", "r10w", "r10b" },  { "r11", "r11d", "r11w", "r11b" },
	{ "r12", "r12d", "r12w", "r12b" },  { "r13", "r13d", "r13w", "r13b" },
	{ "r14", "r14d", "r14w", "r14b" },  { "r15", "r15d", "r15w", "r15b" },
};

struct operand {
	struct probe_scope *scope;
	char *at;
};

static bool take(struct operand *operand, const char *text)
{
	if (strncmp(operand->at, text, strlen(text)) != 0)
		return false;
	operand->at += strlen(text);
	return true;
}

static u32 dwarf_number(const struct operand *operand, u32 wide_number)
{
	static const u8 narrow[] = { DWARF_EAX, DWARF_EDX, DWARF_ECX, DWARF_EBX,
				     DWARF_ESI, DWARF_EDI, DWARF_EBP, DWARF_ESP };
	bool is_narrow = operand->scope->binary->file->machine == TC_MACHINE_I386;

	return is_narrow && wide_number < ARRAY_SIZE(narrow) ? narrow[wide_number] : wide_number;
}

static const struct fetch *parse_register(struct operand *operand)
{
	struct probes *probes = operand->scope->probes;

	if (!take(operand, "%"))
		return NULL;

	size_t length = strcspn(operand->at, ",)");
	for (u32 number = 0; number < ARRAY_SIZE(register_names); number++) {
		for (u32 part = 0; part < 5 && register_names[number][part]; part++) {
			const char *name = register_names[number][part];

			if (strlen(name) == length && take(operand, name))
				return fetch_bits(
					probes,
					fetch_register(probes, dwarf_number(operand, number)),
					part == 4 ? 8 : 0, part == 4 ? 8 : 64 >> part, false);
		}
	}
	return NULL;
}

/* Position-independent code for i386 keeps the GOT's address in a register, and counts from it. */
static const struct fetch *offset_from_got(struct binary *binary, struct object_address address)
{
	struct elf_file *file = binary->file;
	Elf_Scn *got = elf_file_section(file, ".got.plt") ?: elf_file_section(file, ".got");
	struct object_address base;

	if (!got || !elf_file_relative(file, elf_file_section_address(file, got), &base))
		return NULL;
	return fetch_constant(binary->probes, (s64)address.value - base.value);
}

static const struct fetch *parse_symbol(struct operand *operand)
{
	struct binary *binary = operand->scope->binary;
	size_t length = strcspn(operand->at, "+-(@");
	AUTO(freep) char *name = xasprintf("%.*s", (int)length, operand->at);
	struct symbol_range range = symbols_named(&binary->symbols, name);
	const struct fetch *address;

	operand->at += length;
	if (range.count != 1 ||
	    scope_address(operand->scope, binary, range.items->address, &address))
		return NULL;
	return take(operand, "@GOTOFF") ? offset_from_got(binary, range.items->address) : address;
}

/* sum: [ "-" | "+" ] ( NUMBER | SYMBOL ) [ sum ] | nothing */
static const struct fetch *parse_sum(struct operand *operand, bool *has_symbol)
{
	struct probes *probes = operand->scope->probes;
	const struct fetch *sum = fetch_constant(probes, 0);

	while (*operand->at && *operand->at != '(') {
		bool is_negative = take(operand, "-");
		const struct fetch *term = NULL;

		take(operand, "+");
		if (isdigit(*operand->at)) {
			u64 number = strtoull(operand->at, &operand->at, 0);

			term = fetch_constant(probes, (s64)(is_negative ? -number : number));
		} else if (!is_negative && !*has_symbol) {
			term = parse_symbol(operand);
			*has_symbol = true;
		}
		if (!term)
			return NULL;
		sum = sum->kind == FETCH_CONSTANT ? fetch_binary(probes, FETCH_ADD, term, sum) :
						    fetch_binary(probes, FETCH_ADD, sum, term);
	}
	return sum;
}

/* address: sum [ "(" [ register ] [ "," register [ "," NUMBER ] ] ")" ] */
static const struct fetch *parse_address(struct operand *operand)
{
	struct probes *probes = operand->scope->probes;
	bool has_symbol = false;
	const struct fetch *address = parse_sum(operand, &has_symbol);

	if (!address || !take(operand, "("))
		return address;
	if (take(operand, "%rip)"))
		return has_symbol ? address : NULL;
	if (*operand->at != ',') {
		const struct fetch *base = parse_register(operand);

		if (!base)
			return NULL;
		address = fetch_binary(probes, FETCH_ADD, base, address);
	}
	if (take(operand, ",")) {
		const struct fetch *index = parse_register(operand);
		s64 scale = take(operand, ",") ? strtol(operand->at, &operand->at, 10) : 1;

		if (!index)
			return NULL;
		address = fetch_binary(probes, FETCH_ADD, address,
				       fetch_with(probes, FETCH_MULTIPLY, index, scale));
	}
	return take(operand, ")") ? address : NULL;
}

/* operand: "$" sum | register | address */
bool x86_parse_operand(struct probe_scope *scope, char *text, struct location *ret)
{
	struct operand operand = { scope, text };
	enum part_kind kind = PART_COMPUTED;
	const struct fetch *fetch;
	bool has_symbol = false;

	if (take(&operand, "$")) {
		fetch = parse_sum(&operand, &has_symbol);
	} else if (*operand.at == '%') {
		fetch = parse_register(&operand);
	} else {
		kind = PART_IN_MEMORY;
		fetch = parse_address(&operand);
	}
	if (!fetch || *operand.at)
		return false;
	*ret = location_whole(scope->probes, kind, fetch);
	return true;
}
