// SPDX-License-Identifier: GPL-2.0-or-later
#include "translator/probes/binary/symbols.h"

#include <ctype.h>

#define CACHE_FORMAT 0x36304d5953435454ULL /* changes with the layout */
#define LANDING_PAD_SIZE 4		   /* endbr64, before an ftrace site */

static u32 add_name(struct symbols *symbols, const char *name)
{
	if (!symbols->names.size)
		buffer_extend(&symbols->names, 1);
	if (!name || !*name)
		return 0;

	u32 offset = symbols->names.size;
	buffer_add(&symbols->names, name, strlen(name) + 1);
	return offset;
}

static void symbols_add(struct symbols *symbols, const char *name, const char *version,
			struct symbol symbol)
{
	symbol.name = add_name(symbols, name);
	symbol.version = add_name(symbols, version);
	VEC_PUSH(&symbols->all, symbol);
}

void symbols_add_listed(struct symbols *symbols, const char *name, struct object_address address,
			char type)
{
	u32 flags = (strchr("tTwW", type) ? SYMBOL_IS_CODE : 0) |
		    (isupper(type) ? SYMBOL_IS_GLOBAL : 0) |
		    (strchr("wW", type) ? SYMBOL_IS_WEAK : 0);

	symbols_add(symbols, name, NULL, (struct symbol){ .address = address, .flags = flags });
}

void symbols_add_file(struct symbols *symbols, struct elf_file *file)
{
	VEC_FOR_EACH(symbol, &elf_file_symbols(file)->all) {
		u32 flags = symbol->binding == STB_LOCAL ? 0 : SYMBOL_IS_GLOBAL;

		/* A label may be in the middle of a function, or of data. */
		if (symbol->type == STT_NOTYPE && symbol->is_code)
			continue;
		if (symbol->type != STT_OBJECT && symbol->is_code)
			flags |= SYMBOL_IS_CODE;
		if (symbol->binding == STB_WEAK)
			flags |= SYMBOL_IS_WEAK;
		if (symbol->type == STT_GNU_IFUNC)
			flags |= SYMBOL_IS_IFUNC;
		if (symbol->is_old_version)
			flags |= SYMBOL_IS_OLD_VERSION | SYMBOL_IS_ALIAS;
		if (symbol->name[0] == '_')
			flags |= SYMBOL_IS_ALIAS;
		symbols_add(symbols, symbol->name, symbol->version,
			    (struct symbol){ .address = symbol->address,
					     .size = symbol->size,
					     .flags = flags });
	}
}

static int compare_numbers(u32 a, u32 b)
{
	return (a > b) - (a < b);
}

static int compare_names(const void *left, const void *right, void *names)
{
	const struct symbol *a = left, *b = right;

	return strcmp((char *)names + a->name, (char *)names + b->name)	   ?:
		       compare_numbers(a->address.value, b->address.value) ?:
		       strcmp((char *)names + b->version, (char *)names + a->version);
}

static bool repeats(const struct symbols *symbols, const struct symbol *earlier,
		    const struct symbol *symbol)
{
	return earlier->address.value == symbol->address.value &&
	       !strcmp(symbol_name(symbols, earlier), symbol_name(symbols, symbol)) &&
	       (!symbol->version ||
		!strcmp(symbol_version(symbols, earlier), symbol_version(symbols, symbol)));
}

/*
 * The names agree in their first depth bytes. Dealing them out by the next one takes a third of the
 * time that comparing them does, while there are many.
 */
static void sort_by_name(struct symbol *items, struct symbol *spare, size_t count, char *names,
			 size_t depth)
{
	enum { FEW = 16, MAX_DEPTH = 32 };
	const u8 *bytes = (const u8 *)names + depth;
	u8 lowest = UCHAR_MAX, highest = 0;

	if (count <= FEW || depth == MAX_DEPTH) {
		qsort_r(items, count, sizeof(*items), compare_names, names);
		return;
	}

	u32 next[UCHAR_MAX + 2] = { 0 };
	for (size_t i = 0; i < count; i++) {
		u8 byte = bytes[items[i].name];

		next[byte + 1]++;
		lowest = min_t(u8, lowest, byte);
		highest = max_t(u8, highest, byte);
	}
	for (u32 byte = lowest; byte < highest; byte++)
		next[byte + 1] += next[byte];
	for (size_t i = 0; i < count; i++)
		spare[next[bytes[items[i].name]]++] = items[i];
	memcpy(items, spare, count * sizeof(*items));

	for (u32 byte = lowest, first = 0; byte <= highest; first = next[byte++])
		if (next[byte] - first > 1)
			sort_by_name(items + first, spare, next[byte] - first, names,
				     byte ? depth + 1 : MAX_DEPTH);
}

void symbols_sort(struct symbols *symbols)
{
	size_t kept = 0;

	if (!symbols->all.count)
		return;

	AUTO(freep) struct symbol *spare = xreallocarray(NULL, symbols->all.count, sizeof(*spare));
	sort_by_name(symbols->all.items, spare, symbols->all.count, symbols->names.data, 0);
	VEC_FOR_EACH(symbol, &symbols->all) {
		if (!kept || !repeats(symbols, &symbols->all.items[kept - 1], symbol))
			symbols->all.items[kept++] = *symbol;
	}
	symbols->all.count = kept;
}

void symbols_release(struct symbols *symbols)
{
	VEC_FREE(&symbols->code);
	if (symbols->cache_entry.data) {
		cache_entry_unmap(&symbols->cache_entry);
	} else {
		VEC_FREE(&symbols->all);
		buffer_release(&symbols->names);
	}
	*symbols = (struct symbols){ 0 };
}

/* The number of symbols is followed by the symbols and their names. */
bool symbols_load(struct symbols *symbols, const char *path)
{
	if (!cache_entry_map(AT_FDCWD, path, CACHE_FORMAT, &symbols->cache_entry))
		return false;

	u64 *count = symbols->cache_entry.data;
	symbols->all.items = (struct symbol *)(count + 1);
	symbols->all.count = *count;
	symbols->names.data = (char *)(symbols->all.items + *count);
	return true;
}

void symbols_save(const struct symbols *symbols, const char *path)
{
	AUTO(buffer_release) struct buffer contents = { 0 };
	u64 count = symbols->all.count;

	if (!path || !count)
		return;
	buffer_add(&contents, &count, sizeof(count));
	buffer_add(&contents, symbols->all.items, count * sizeof(struct symbol));
	buffer_add(&contents, symbols->names.data, symbols->names.size);
	cache_entry_save(AT_FDCWD, path, CACHE_FORMAT, &contents);
}

/* The index of the first symbol whose name, cut to length, compares to prefix as least or more. */
static size_t bound(const struct symbols *symbols, const char *prefix, size_t length, int least)
{
	size_t low = 0, high = symbols->all.count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (strncmp(symbol_name(symbols, &symbols->all.items[middle]), prefix, length) <
		    least)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

struct symbol_range symbols_starting(const struct symbols *symbols, const char *prefix,
				     size_t length)
{
	size_t first = bound(symbols, prefix, length, 0), end = bound(symbols, prefix, length, 1);

	if (end <= first)
		return (struct symbol_range){ 0 };
	return (struct symbol_range){ symbols->all.items + first, end - first };
}

/* All between two names share as much with a third as both do, so that is not compared again. */
struct symbol_range symbols_named(const struct symbols *symbols, const char *name)
{
	size_t low = 0, high = symbols->all.count, shared_below = 0, shared_above = 0;

	while (low < high) {
		size_t middle = low + (high - low) / 2;
		size_t at = min_t(size_t, shared_below, shared_above);
		const char *other = symbol_name(symbols, &symbols->all.items[middle]);

		while (name[at] == other[at] && name[at])
			at++;
		if ((u8)other[at] < (u8)name[at]) {
			low = middle + 1;
			shared_below = at;
		} else {
			high = middle;
			shared_above = at;
		}
	}
	while (high < symbols->all.count &&
	       !strcmp(symbol_name(symbols, &symbols->all.items[high]), name))
		high++;
	return (struct symbol_range){ high > low ? symbols->all.items + low : NULL, high - low };
}

/* Of the names of one address, the preferred one comes last. */
static int compare_addresses(const void *left, const void *right)
{
	const struct symbol *a = *(struct symbol *const *)left, *b = *(struct symbol *const *)right;

	return compare_numbers(a->address.value, b->address.value)			       ?:
		       compare_numbers(b->flags & SYMBOL_IS_ALIAS, a->flags & SYMBOL_IS_ALIAS) ?:
		       (a < b) - (a > b);
}

/* The number of functions that start at address or before it. */
static size_t count_up_to(struct symbols *symbols, struct object_address address)
{
	if (!symbols->code.count) {
		VEC_FOR_EACH(symbol, &symbols->all) {
			if (symbol->flags & SYMBOL_IS_CODE)
				VEC_PUSH(&symbols->code, symbol);
		}
		if (!symbols->code.count)
			return 0;
		qsort(symbols->code.items, symbols->code.count, sizeof(void *), compare_addresses);
	}

	size_t low = 0, high = symbols->code.count;
	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (symbols->code.items[middle]->address.value <= address.value)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

const struct symbol *symbols_function_at(struct symbols *symbols, struct object_address address)
{
	size_t count = count_up_to(symbols, address);
	const struct symbol *symbol = count ? symbols->code.items[count - 1] : NULL;

	if (symbol && symbol->size && address.value - symbol->address.value >= symbol->size)
		return NULL;
	return symbol;
}

/* Sorting the kernel's would double the time that a script takes to start. */
const struct symbol *symbols_function_starting(struct symbols *symbols,
					       struct object_address address)
{
	const struct symbol *symbol = symbols_function_at(symbols, address);

	return symbol && symbol->address.value == address.value ? symbol : NULL;
}

symbol_list symbols_code_at(struct symbols *symbols, struct object_address address)
{
	enum { SCANS_PER_SORT = 64 };
	symbol_list found = { 0 };

	if (!symbols->code.count && symbols->scans++ < SCANS_PER_SORT) {
		VEC_FOR_EACH(symbol, &symbols->all) {
			if (symbol->address.value == address.value &&
			    symbol->flags & SYMBOL_IS_CODE)
				VEC_PUSH(&found, symbol);
		}
		return found;
	}
	for (size_t i = count_up_to(symbols, address);
	     i && symbols->code.items[i - 1]->address.value == address.value; i--)
		VEC_PUSH(&found, symbols->code.items[i - 1]);
	return found;
}

static int compare_sites(const void *left, const void *right)
{
	return compare_numbers(*(const u32 *)left, *(const u32 *)right);
}

static bool has_site(const u32 *sites, size_t count, u32 address)
{
	return count && bsearch(&address, sites, count, sizeof(u32), compare_sites);
}

void symbols_flag_others(struct symbols *symbols, u32 *sites, size_t count, u32 flags)
{
	size_t in_order = 1;

	while (in_order < count && sites[in_order - 1] <= sites[in_order])
		in_order++;
	if (in_order < count)
		qsort(sites, count, sizeof(u32), compare_sites);
	VEC_FOR_EACH(symbol, &symbols->all) {
		u32 start = symbol->address.value;

		if ((symbol->flags & SYMBOL_IS_CODE) && !has_site(sites, count, start) &&
		    !(symbol->size > LANDING_PAD_SIZE &&
		      has_site(sites, count, start + LANDING_PAD_SIZE)))
			symbol->flags |= flags;
	}
}

enum symbol_variant symbol_variant(const char *name, size_t *ret_length)
{
	static const struct {
		const char *word;
		enum symbol_variant variant;
		bool needs_mangling; /* the word may also be the name of a Go function */
	} suffixes[] = {
		{ "isra", VARIANT_CLONE, false },
		{ "constprop", VARIANT_CLONE, false },
		{ "specialized", VARIANT_CLONE, false },
		{ "argprom", VARIANT_CLONE, false },
		{ "argelim", VARIANT_CLONE, false },
		{ "retelim", VARIANT_CLONE, false },
		{ "part", VARIANT_TAIL, false },
		{ "_omp_fn", VARIANT_TAIL, false },
		{ "_omp_cpyfn", VARIANT_TAIL, false },
		{ "omp_outlined", VARIANT_TAIL, false },
		{ "omp_outlined_debug__", VARIANT_TAIL, false },
		{ "_loopfn", VARIANT_TAIL, false },
		{ "actor", VARIANT_TAIL, true },
		{ "resume", VARIANT_TAIL, true },
		{ "destroy", VARIANT_TAIL, true },
		{ "cleanup", VARIANT_TAIL, true },
		{ "resolver", VARIANT_TAIL, true },
		{ "cold", VARIANT_COLD, false },
		{ "lto_priv", VARIANT_PLAIN, false },
		{ "llvm", VARIANT_PLAIN, false },
		{ "__uniq", VARIANT_PLAIN, false },
		{ "localalias", VARIANT_PLAIN, false },
		{ "abi0", VARIANT_PLAIN, false },
	};
	bool is_mangled = name[0] == '_' && name[1] == 'Z';
	enum symbol_variant variant = VARIANT_PLAIN;

	*ret_length = strlen(name);
	for (const char *dot = strchr(name, '.'); dot; dot = strchr(dot + 1, '.')) {
		size_t length = strcspn(dot + 1, ".");

		/* A number alone tells apart static or nested functions of one name. */
		if (length && !dot[1 + length] && dot == strchr(name, '.') &&
		    strspn(dot + 1, "0123456789") == length)
			*ret_length = dot - name;
		for (size_t i = 0; i < ARRAY_SIZE(suffixes); i++) {
			if (strlen(suffixes[i].word) != length ||
			    strncmp(dot + 1, suffixes[i].word, length) != 0 ||
			    (suffixes[i].needs_mangling && !is_mangled))
				continue;
			*ret_length = min_t(size_t, *ret_length, dot - name);
			variant = max_t(int, variant, suffixes[i].variant);
		}
	}
	return variant;
}
