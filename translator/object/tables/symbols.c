// SPDX-License-Identifier: GPL-2.0-or-later
#include "translator/object/tables/symbols.h"

#include <ctype.h>

#include "runtime/tables/symbols.h"
#include "translator/object/elf/demangle.h"

#define MAX_NAME_LENGTH 4200
#define MAX_NAMES_SIZE (192U << 20)

struct candidate {
	const char *name;
	u32 address, size;
	u32 limit;	 /* if it has no size: where it ends at the latest */
	u32 rank;	 /* among those of one address; the first of the highest wins */
	u32 name_offset; /* 0 until the name is in the table */
};

struct builder {
	VEC(struct candidate) candidates;
	bool labels_split_functions;
};

enum { MAX_UNDERSCORES = 7, MAX_RANKED_LENGTH = 63 };

/* Among equals, people know malloc rather than __libc_malloc, and open rather than open64. */
static u32 rank_of(const char *name, u32 size, u8 binding, bool is_old_version)
{
	u32 strength = binding == STB_LOCAL ? 0 : binding == STB_WEAK ? 1 : 2;
	u32 underscores = 0;

	while (underscores < MAX_UNDERSCORES && name[underscores] == '_')
		underscores++;
	return (size != 0) << 12 | strength << 10 | !is_old_version << 9 |
	       (MAX_UNDERSCORES - underscores) << 6 |
	       (MAX_RANKED_LENGTH - strnlen(name, MAX_RANKED_LENGTH));
}

/* The best candidate of each address, ascending, as spans of its stated size. */
static struct spans best_of_each_address(const struct builder *builder, struct spans *longer)
{
	struct spans all = {};
	size_t kept = 0;

	for (size_t i = 0; i < builder->candidates.count; i++) {
		const struct candidate *next = &builder->candidates.items[i];

		VEC_PUSH(&all, { next->address, next->address + next->size, next->rank, i });
	}
	spans_sort(&all);

	for (size_t i = 0; i < all.count;) {
		struct span best = all.items[i], longest = best;

		for (i++; i < all.count && all.items[i].start == best.start; i++) {
			if (all.items[i].priority > best.priority)
				best = all.items[i];
			if (all.items[i].end > longest.end)
				longest = all.items[i];
		}
		if (longest.end > best.end)
			VEC_PUSH(longer, { longest.start, longest.end, 0, longest.value });
		all.items[kept++] = best;
	}
	all.count = kept;
	return all;
}

/* What each candidate may name. Inner symbols start later than outer ones, and so win. */
static struct spans claims_of(struct builder *builder)
{
	struct spans claims = {};
	AUTO(spans_release) struct spans best = best_of_each_address(builder, &claims);
	u32 sized_end = 0;

	for (size_t i = 0; i < best.count; i++) {
		struct candidate *candidate = &builder->candidates.items[best.items[i].value];
		u32 start = candidate->address;

		if (candidate->size) {
			sized_end = max_t(u32, sized_end, start + candidate->size);
		} else if (start >= sized_end || builder->labels_split_functions) {
			u32 end = candidate->limit;

			if (i + 1 < best.count)
				end = min_t(u32, end, best.items[i + 1].start);
			if (start < sized_end)
				end = min_t(u32, end, sized_end);
			candidate->size = end > start ? end - start : 0;
		}
		VEC_PUSH(&claims, { start, start + candidate->size, 0, best.items[i].value });
	}
	spans_flatten(&claims);
	return claims;
}

static u32 add_name(struct buffer *names, const char *name)
{
	AUTO(freep) char *readable = demangle(name);
	u32 offset = names->size;

	name = readable ?: name;
	size_t length = strnlen(name, MAX_NAME_LENGTH);
	memcpy(buffer_extend(names, length + 1), name, length);
	return offset;
}

/* Releases the builder. Returns false if some symbols did not fit. */
static bool finish(struct builder *builder, struct buffer *table)
{
	AUTO(spans_release) struct spans claims = claims_of(builder);
	AUTO(buffer_release) struct buffer names = {};
	struct tc_symbol_table header = { .magic = TC_SYMBOLS_MAGIC };

	buffer_extend(&names, 1);
	buffer_extend(table, sizeof(header));
	for (; header.count < claims.count && names.size < MAX_NAMES_SIZE; header.count++) {
		const struct span *claim = &claims.items[header.count];
		struct candidate *candidate = &builder->candidates.items[claim->value];

		if (!candidate->name_offset)
			candidate->name_offset = add_name(&names, candidate->name);

		struct tc_symbol symbol = { claim->start, candidate->address, candidate->size,
					    candidate->name_offset };
		buffer_add(table, &symbol, sizeof(symbol));
	}
	header.names_size = names.size;
	memcpy(table->data, &header, sizeof(header));
	buffer_add(table, names.data, names.size);

	if (!header.count)
		buffer_release(table);
	VEC_FREE(&builder->candidates);
	return header.count == claims.count;
}

/*
 * Stripping may have removed the symbol that would end this one, so it must not reach into
 * another function. Where only .dynsym is left, it takes an FDE to say that it reaches at all.
 */
static u32 limit_of(const struct elf_symbol *symbol, const struct spans *functions)
{
	u32 start = symbol->address.value, limit = symbol->section_end.value;
	const struct span *function = functions ? spans_after(functions, start) : NULL;

	if (function && function->start <= start)
		return min_t(u32, limit, function->end);
	if (symbol->source == ELF_SYMBOL_DYNSYM)
		return min_t(u32, limit, start + 1);
	return function ? min_t(u32, limit, function->start) : limit;
}

static void describe_sources(const struct elf_file *file, u32 seen, struct buffer *sources)
{
	static const char *const names[] = {
		[ELF_SYMBOL_SYMTAB] = ".symtab",
		[ELF_SYMBOL_DEBUG_FILE] = ".symtab of ",
		[ELF_SYMBOL_MINIDEBUGINFO] = "MiniDebugInfo",
		[ELF_SYMBOL_DYNSYM] = ".dynsym",
	};

	for (u32 source = 0; source < ARRAY_SIZE(names); source++)
		if (seen & (1U << source))
			buffer_printf(sources, "%s%s%s", sources->size ? ", " : "", names[source],
				      source == ELF_SYMBOL_DEBUG_FILE ? file->debug->path : "");
}

void symbol_table_from_elf(struct elf_file *file, const struct spans *functions,
			   struct buffer *table, struct buffer *sources)
{
	struct builder builder = { .labels_split_functions = !functions };
	const struct elf_symbols *symbols = elf_file_symbols(file);
	u32 seen = 0;

	for (size_t i = 0; i < symbols->all.count; i++) {
		const struct elf_symbol *symbol = &symbols->all.items[i];
		struct candidate candidate = {
			.name = symbol->name,
			.address = symbol->address.value,
			.size = symbol->size,
			.limit = symbol->size ? 0 : limit_of(symbol, functions),
			.rank = rank_of(symbol->name, symbol->size, symbol->binding,
					symbol->is_old_version),
		};

		/* Among data, a symbol without a size marks a boundary, like _edata. */
		if (!symbol->size && (!symbol->is_code || candidate.limit <= candidate.address))
			continue;
		VEC_PUSH(&builder.candidates, candidate);
		seen |= 1U << symbol->source;
	}
	describe_sources(file, seen, sources);
	if (!finish(&builder, table))
		elf_file_warn(file,
			      "%s has more than 192 MiB of symbol names; the rest are left out",
			      file->path);
}

static u8 binding_of(char type)
{
	if (strchr("wWvV", type))
		return STB_WEAK;
	return isupper((unsigned char)type) ? STB_GLOBAL : STB_LOCAL;
}

/*
 * Without sizes, markers like __sched_text_start look like the functions that they precede. The
 * kernel lists the real name first.
 */
void symbol_table_from_kallsyms(const struct kallsyms *kallsyms, struct buffer *table)
{
	struct builder builder = { .labels_split_functions = true };
	u32 end = 0;

	for (size_t i = 0; i < kallsyms->symbols.count; i++)
		end = max_t(u32, end, kallsyms->symbols.items[i].address.value + 1);

	for (size_t i = 0; i < kallsyms->symbols.count; i++) {
		const struct kallsyms_entry *symbol = &kallsyms->symbols.items[i];
		struct candidate candidate = {
			.name = symbol->name,
			.address = symbol->address.value,
			.size = symbol->size,
			.limit = end,
		};

		if (symbol->size)
			candidate.rank = rank_of(symbol->name, symbol->size,
						 binding_of(symbol->type), false);
		if (elf_label_is_name(symbol->name))
			VEC_PUSH(&builder.candidates, candidate);
	}
	finish(&builder, table);
}
