// SPDX-License-Identifier: GPL-2.0-or-later
#include "translator/object/elf/kallsyms.h"

#include "base/files.h"

#define MAX_KALLSYMS_SIZE (256U << 20)

static int read_text(struct kallsyms *kallsyms, int fd, const char *what, struct error *error)
{
	int err = fd < 0 ? -EBADF : buffer_read_fd(&kallsyms->text, fd, MAX_KALLSYMS_SIZE);

	return err ? error_set(error, err, "cannot read %s: %s", what, strerror(-err)) : 0;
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

static bool take_type_and_name(const char *text, struct kallsyms_entry *symbol)
{
	if (!text[0] || text[1] != ' ')
		return false;
	symbol->type = text[0];
	symbol->name = text + 2;
	return true;
}

/* Cuts a line of /proc/kallsyms into its parts: "ADDRESS TYPE NAME", and perhaps "\t[MODULE]". */
static int parse_proc_line(char *line, size_t number, u64 *ret_address, struct kallsyms_entry *ret,
			   struct error *error)
{
	if (!take_hex(&line, ret_address) || !take_type_and_name(line, ret))
		return error_set(error, -EINVAL, "line %zu of /proc/kallsyms is malformed", number);

	char *module = strchr(line, '\t');
	if (module) {
		*module++ = '\0';
		module += *module == '[';
		module[strcspn(module, "]")] = '\0';
	}
	ret->module = module;
	return 0;
}

/* One stray flag on any input makes the linker call all of .data code, as on x86's Linux 7.3. */
static void correct_types_of_data(struct kallsyms *kallsyms)
{
	const struct kallsyms_entry *start = kallsyms_find(kallsyms, "_sdata");
	const struct kallsyms_entry *end =
		start && start->type == 'T' ? kallsyms_find(kallsyms, "_edata") : NULL;

	if (!end)
		return;
	VEC_FOR_EACH(symbol, &kallsyms->symbols)
		if (symbol->address.value >= start->address.value &&
		    symbol->address.value <= end->address.value && strchr("tTwW", symbol->type))
			symbol->type = symbol->type == 't' ? 'd' : 'D';
}

/* The list is sorted, and what precedes _stext has no object-relative address. */
int kallsyms_read_kernel(struct kallsyms *kallsyms, int fd, struct error *error)
{
	int err = read_text(kallsyms, fd, "/proc/kallsyms", error);
	struct kallsyms_entry symbol = {};
	char *rest = kallsyms->text.data;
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
		err = parse_proc_line(line, number, &address, &symbol, error);
		if (err)
			return err;
		if (address < base || address - base >= U32_MAX || symbol.module)
			continue;
		symbol.address = OBJECT_ADDRESS(address - base);
		VEC_PUSH(&kallsyms->symbols, symbol);
	}
	correct_types_of_data(kallsyms);
	return 0;
}

int kallsyms_read_all_modules(struct kallsyms *kallsyms, int fd, struct error *error)
{
	int err = read_text(kallsyms, fd, "/proc/kallsyms", error);
	char *rest = kallsyms->text.data;
	size_t number = 1;

	for (char *line; !err && (line = next_line(&rest)); number++) {
		struct kallsyms_entry symbol = {};
		u64 address = 0;

		err = parse_proc_line(line, number, &address, &symbol, error);
		symbol.address = OBJECT_ADDRESS((u32)address);
		if (!err && symbol.module && address)
			VEC_PUSH(&kallsyms->symbols, symbol);
	}
	return err;
}

int kallsyms_read_module(struct kallsyms *kallsyms, int fd, struct error *error)
{
	int err = read_text(kallsyms, fd, "the module's symbols", error);
	char *rest = kallsyms->text.data;
	size_t number = 1;

	if (err)
		return err;

	for (char *line; (line = next_line(&rest)); number++) {
		struct kallsyms_entry symbol = {};
		u64 address, size;

		if (!take_hex(&line, &address) || !take_hex(&line, &size) ||
		    !take_type_and_name(line, &symbol) || address >= U32_MAX ||
		    size > U32_MAX - address)
			return error_set(error, -EINVAL,
					 "line %zu of the module's symbols is malformed", number);
		symbol.address = OBJECT_ADDRESS(address);
		symbol.size = size;
		VEC_PUSH(&kallsyms->symbols, symbol);
	}
	return 0;
}

const struct kallsyms_entry *kallsyms_find(const struct kallsyms *kallsyms, const char *name)
{
	VEC_FOR_EACH(symbol, &kallsyms->symbols)
		if (!strcmp(symbol->name, name))
			return symbol;
	return NULL;
}

void kallsyms_release(struct kallsyms *kallsyms)
{
	VEC_FREE(&kallsyms->symbols);
	buffer_release(&kallsyms->text);
}
