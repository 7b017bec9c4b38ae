// SPDX-License-Identifier: GPL-2.0-or-later
#include "translator/object/elf/kallsyms.h"

#define MAX_LISTING_SIZE (256U << 20)

static int read_text(struct listing *listing, int fd, const char *what, struct error *error)
{
	int err = fd < 0 ? -EBADF : buffer_read_fd(&listing->text, fd, MAX_LISTING_SIZE);

	return err ? error_set(error, err, "cannot read %s: %s", what, strerror(-err)) : 0;
}

/* Cuts the next line off *rest; NULL at the end. */
static char *next_line(char **rest)
{
	char *line = *rest;

	if (!line || !*line)
		return NULL;
	*rest = strchr(line, '\n');
	if (*rest)
		*(*rest)++ = '\0';
	return line;
}

/* Hex digits and a space. */
static bool take_hex(char **text, u64 *ret)
{
	/* One more than each digit's value. */
	static const u8 digits[UCHAR_MAX + 1] = {
		['0'] = 1,  ['1'] = 2,	['2'] = 3,  ['3'] = 4,	['4'] = 5,  ['5'] = 6,
		['6'] = 7,  ['7'] = 8,	['8'] = 9,  ['9'] = 10, ['a'] = 11, ['b'] = 12,
		['c'] = 13, ['d'] = 14, ['e'] = 15, ['f'] = 16,
	};
	char *at = *text;
	u64 value = 0;

	for (; digits[(u8)*at]; at++)
		value = value * 16 + digits[(u8)*at] - 1;
	if (at == *text || at - *text > 16 || *at != ' ')
		return false;
	*ret = value;
	*text = at + 1;
	return true;
}

static bool take_type_and_name(const char *text, struct listed_symbol *symbol)
{
	if (!text[0] || text[1] != ' ')
		return false;
	symbol->type = text[0];
	symbol->name = text + 2;
	return true;
}

/*
 * The list is sorted, and what precedes _stext has no object-relative address. Symbols that
 * carry a "\t[name]" are those of modules and BPF programs.
 */
int listing_read_kallsyms(struct listing *listing, int fd, struct error *error)
{
	int err = read_text(listing, fd, "/proc/kallsyms", error);
	struct listed_symbol symbol = {};
	char *rest = listing->text.data;
	const char *stext = rest ? strstr(rest, " T _stext\n") : NULL;
	u64 base, address;

	if (err)
		return err;
	if (!stext)
		return error_set(error, -EINVAL, "/proc/kallsyms does not list _stext");

	while (stext > rest && stext[-1] != '\n')
		stext--;
	base = strtoull(stext, NULL, 16);
	if (!base)
		return error_set(
			error, -EPERM,
			"/proc/kallsyms hides the kernel's addresses; set kernel.kptr_restrict to 1 or less, or install the kernel's debug package");

	size_t number = 1;
	for (char *line; (line = next_line(&rest)); number++) {
		if (!take_hex(&line, &address) || !take_type_and_name(line, &symbol))
			return error_set(error, -EINVAL, "line %zu of /proc/kallsyms is malformed",
					 number);
		if (address < base || address - base >= U32_MAX || strchr(symbol.name, '\t'))
			continue;
		symbol.address = OBJECT_ADDRESS(address - base);
		VEC_PUSH(&listing->symbols, symbol);
	}
	return 0;
}

int listing_read_module(struct listing *listing, int fd, struct error *error)
{
	int err = read_text(listing, fd, "the module's symbols", error);
	char *rest = listing->text.data;
	size_t number = 1;

	if (err)
		return err;

	for (char *line; (line = next_line(&rest)); number++) {
		struct listed_symbol symbol;
		u64 address, size;

		if (!take_hex(&line, &address) || !take_hex(&line, &size) ||
		    !take_type_and_name(line, &symbol) || address >= U32_MAX ||
		    size > U32_MAX - address)
			return error_set(error, -EINVAL,
					 "line %zu of the module's symbols is malformed", number);
		symbol.address = OBJECT_ADDRESS(address);
		symbol.size = size;
		VEC_PUSH(&listing->symbols, symbol);
	}
	return 0;
}

const struct listed_symbol *listing_find(const struct listing *listing, const char *name)
{
	VEC_FOR_EACH(symbol, &listing->symbols)
		if (!strcmp(symbol->name, name))
			return symbol;
	return NULL;
}

void listing_release(struct listing *listing)
{
	VEC_FREE(&listing->symbols);
	buffer_release(&listing->text);
}
