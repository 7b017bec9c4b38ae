// SPDX-License-Identifier: GPL-2.0-or-later
#include "runtime/stack/text.h"

struct cursor {
	char *buffer;
	size_t size, length;
};

static void put_char(struct cursor *to, char c)
{
	if (to->length + 1 < to->size)
		to->buffer[to->length++] = c;
}

/* Names come from traced files, and must neither start a line nor steer a terminal. */
static void put_text(struct cursor *to, const char *text)
{
	for (const u8 *at = (const u8 *)text; *at && to->length + 1 < to->size; at++) {
		bool is_c1 = at[0] == 0xc2 && at[1] >= 0x80 && at[1] < 0xa0;

		put_char(to, *at < ' ' || *at == 0x7f || is_c1 ? '?' : (char)*at);
		at += is_c1;
	}
}

static void put_hex(struct cursor *to, u64 value)
{
	int shift = 60;

	put_text(to, "0x");
	while (shift && !(value >> shift))
		shift -= 4;
	for (; shift >= 0; shift -= 4)
		put_char(to, "0123456789abcdef"[(value >> shift) & 0xf]);
}

static void put_decimal(struct cursor *to, u32 value)
{
	u32 unit = 1;

	while (value / unit >= 10)
		unit *= 10;
	for (; unit; unit /= 10)
		put_char(to, (char)('0' + value / unit % 10));
}

static void put_text_or_pc(struct cursor *to, const char *text, const struct tc_frame_name *name)
{
	if (text)
		put_text(to, text);
	else
		put_hex(to, name->pc);
}

/* "b+0xc/0x14", or the address. */
static void put_symbol(struct cursor *to, const struct tc_frame_name *name, bool with_size)
{
	put_text_or_pc(to, name->symbol, name);
	if (!name->symbol || name->is_inlined)
		return;
	put_char(to, '+');
	put_hex(to, name->symbol_offset);
	if (with_size && name->symbol_size) {
		put_char(to, '/');
		put_hex(to, name->symbol_size);
	}
}

/* " [prog]", or outside every symbol " [prog+0x5d4]". */
static void put_object(struct cursor *to, const struct tc_frame_name *name, bool whole_path)
{
	const char *slash;

	if (!name->object)
		return;
	slash = whole_path ? NULL : strrchr(name->object, '/');
	put_text(to, " [");
	if (!strcmp(name->object, "[vdso]"))
		put_text(to, "vdso");
	else
		put_text(to, slash ? slash + 1 : name->object);
	if (!name->symbol) {
		put_char(to, '+');
		put_hex(to, name->object_offset);
	}
	put_char(to, ']');
}

static void put_source(struct cursor *to, const struct tc_frame_name *name)
{
	put_text(to, name->file);
	put_char(to, ':');
	put_decimal(to, name->line);
}

static void put_full(struct cursor *to, const struct tc_frame_name *name, bool with_source)
{
	put_char(to, ' ');
	put_hex(to, name->pc);
	if (name->symbol) {
		put_text(to, " : ");
		put_symbol(to, name, true);
	}
	if (with_source) {
		put_text(to, " at ");
		put_source(to, name);
	}
	put_object(to, name, true);
}

static void put_frame(struct cursor *to, const struct tc_frame_name *name,
		      enum tc_stack_style style)
{
	bool has_source = name->file && name->line;

	switch (style) {
	case TC_STYLE_FULL:
		put_full(to, name, false);
		break;
	case TC_STYLE_FILELINE:
		put_full(to, name, has_source);
		if (name->is_inlined)
			put_text(to, " (inlined)");
		break;
	case TC_STYLE_BRIEF:
		put_symbol(to, name, false);
		break;
	case TC_STYLE_SIMPLE:
	case TC_STYLE_DATA:
		put_symbol(to, name, style == TC_STYLE_DATA);
		put_object(to, name, style == TC_STYLE_DATA);
		break;
	case TC_STYLE_NAME:
		put_text_or_pc(to, name->symbol, name);
		break;
	case TC_STYLE_OBJECT:
		if (name->object)
			put_text(to, name->object);
		break;
	case TC_STYLE_FILE:
		put_text_or_pc(to, name->file, name);
		break;
	case TC_STYLE_LINE:
		if (name->line)
			put_decimal(to, name->line);
		else
			put_hex(to, name->pc);
		break;
	case TC_STYLE_SOURCE:
		if (has_source)
			put_source(to, name);
		else
			put_hex(to, name->pc);
		break;
	default:
		put_hex(to, name->pc);
	}
}

static size_t finish(struct cursor *to)
{
	if (to->length < to->size)
		to->buffer[to->length] = '\0';
	return to->length;
}

size_t tc_frame_text(char *buffer, size_t size, size_t length, const struct tc_frame_name *name,
		     enum tc_stack_style style)
{
	struct cursor to = { buffer, size, length };

	put_frame(&to, name, style);
	return finish(&to);
}

size_t tc_stack_text_add(char *buffer, size_t size, size_t length, const struct tc_frame_name *name,
			 enum tc_stack_style style)
{
	struct cursor to = { buffer, size, length };

	put_frame(&to, name, style);
	put_char(&to, style == TC_STYLE_HEX ? ' ' : '\n');
	return finish(&to);
}
