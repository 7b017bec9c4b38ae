// SPDX-License-Identifier: GPL-2.0-or-later
/* Finds the callers of a function by searching all code for the bytes of calls and jumps. */
#include "translator/probes/code/direct_calls.h"

#include "translator/instruction/instruction.h"
#include "translator/object/elf/cursor.h"
#include "translator/probes/code/code.h"

#define X86_CALL 0xe8
#define X86_JUMP 0xe9
#define X86_SHORT_REACH 130

typedef VEC(struct direct_call) call_list;

static void add_call(struct binary *binary, u32 end, s64 distance, bool is_jump, call_list *to)
{
	u32 target = end + distance;
	const struct span *code = spans_after(&binary->file->code, target);

	if (code && code->start <= target)
		VEC_PUSH(to, { target, end, is_jump });
}

/* Bytes that only look like one would have to give a function's exact address in 32 bits. */
static void search_x86(struct binary *binary, const u8 *code, struct span span, call_list *to)
{
	for (u32 at = 0; at + 1 + sizeof(s32) <= span.end - span.start; at++) {
		bool is_conditional = at && code[at - 1] == 0x0f && (code[at] & 0xf0) == 0x80;
		s32 distance;

		if (code[at] != X86_CALL && code[at] != X86_JUMP && !is_conditional)
			continue;
		memcpy(&distance, code + at + 1, sizeof(distance));
		add_call(binary, span.start + at + 1 + sizeof(distance), distance,
			 code[at] != X86_CALL, to);
	}
}

static void search_arm64(struct binary *binary, const u8 *code, struct span span, call_list *to)
{
	for (u32 at = 0, word; at + sizeof(word) <= span.end - span.start; at += sizeof(word)) {
		memcpy(&word, code + at, sizeof(word));
		if ((word & 0x7c000000) == 0x14000000) /* b, bl */
			add_call(binary, span.start + at + sizeof(word),
				 (sign_extend(word, 26) - 1) * (s64)sizeof(word), !(word >> 31),
				 to);
	}
}

static int compare_targets(const void *left, const void *right)
{
	const struct direct_call *a = left, *b = right;

	return (a->target > b->target) - (a->target < b->target);
}

static void add_section(struct binary *binary, Elf_Scn *section, call_list *to)
{
	struct elf_file *file = binary->file;
	GElf_Shdr header;
	struct span span;

	if (!gelf_getshdr(section, &header) || !(header.sh_flags & SHF_EXECINSTR) ||
	    !elf_file_code_span(file, elf_file_section_address(file, section), header.sh_size,
				&span))
		return;

	const u8 *code = binary_bytes_at(binary, OBJECT_ADDRESS(span.start), span.end - span.start);
	if (code)
		(file->machine == TC_MACHINE_ARM64 ? search_arm64 : search_x86)(binary, code, span,
										to);
}

/* By target. */
static const call_list *all_calls(struct binary *binary)
{
	struct probes *probes = binary->probes;
	uintptr_t key = (uintptr_t)binary;
	call_list calls = { 0 }, *sorted = table_get(&probes->direct_calls, &key, sizeof(key));

	if (sorted)
		return sorted;
	for (Elf_Scn *section = NULL; (section = elf_nextscn(binary->file->elf, section));)
		add_section(binary, section, &calls);

	sorted = ARENA_NEW(&probes->arena, call_list);
	if (calls.count) {
		qsort(calls.items, calls.count, sizeof(*calls.items), compare_targets);
		sorted->count = calls.count;
		sorted->items = arena_memdup(&probes->arena, calls.items,
					     calls.count * sizeof(*calls.items));
	}
	VEC_FREE(&calls);
	table_put(&probes->direct_calls, &key, sizeof(key), sorted);
	return sorted;
}

/* Two bytes are too few to search for, so the functions nearby are decoded. */
static void add_short_jumps(struct binary *binary, u32 entry, call_list *to)
{
	u32 address = entry - min_t(u32, entry, X86_SHORT_REACH);

	while (address < (u64)entry + X86_SHORT_REACH) {
		const struct symbol *symbol =
			symbols_function_at(&binary->symbols, OBJECT_ADDRESS(address));
		u32 at = symbol ? symbol->address.value : 0, end = symbol ? at + symbol->size : 0;
		struct instruction each;

		for (; at < end && at < (u64)entry + X86_SHORT_REACH &&
		       instruction_at(binary, at, &each);
		     at += each.size) {
			if (each.flow == FLOW_JUMP && each.size == 2 && each.target == entry &&
			    symbol->address.value != entry)
				VEC_PUSH_IN(&binary->probes->arena, to,
					    { entry, at + each.size, true });
		}
		if (address == U32_MAX)
			break;
		address = max_t(u32, end, address + 1);
	}
}

struct direct_calls direct_calls_of(struct binary *binary, struct object_address entry)
{
	const call_list *all = all_calls(binary);
	const struct symbol *own = symbols_function_at(&binary->symbols, entry);
	size_t low = 0, high = all->count;
	call_list calls = { 0 };

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (all->items[middle].target < entry.value)
			low = middle + 1;
		else
			high = middle;
	}
	for (; low < all->count && all->items[low].target == entry.value; low++) {
		struct direct_call call = all->items[low];

		if (!call.is_jump || !own || call.end - 1 - entry.value >= own->size)
			VEC_PUSH_IN(&binary->probes->arena, &calls, call);
	}
	if (binary->file->machine != TC_MACHINE_ARM64)
		add_short_jumps(binary, entry.value, &calls);
	return (struct direct_calls){ calls.items, calls.count };
}
