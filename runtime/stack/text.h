/* SPDX-License-Identifier: GPL-2.0-or-later */
/* One frame as text. Safe in any context: nothing here sleeps or allocates. */
#pragma once

#include "runtime/stack/frame.h"

/* Added to a built-in's style: sizes and paths are as SystemTap has them. */
#define TC_STYLE_AS_STAP 0x100

/* What is known about an address. Strings that are not known are NULL. */
struct tc_frame_name {
	u64 pc;
	const char *symbol;
	u32 symbol_offset;  /* of pc itself, also where the symbol was looked up one byte back */
	u32 symbol_size;    /* 0 if unknown */
	const char *object; /* a path, a module's name, "kernel" or "[vdso]" */
	u32 object_offset;  /* pc's object-relative address */
	const char *file;
	u32 line;
	bool is_inlined; /* symbol is a function inlined at pc, and so has no offset */
};

/*
 * Appends the frame, with no separator or newline, to the length characters that the buffer of
 * size bytes holds. The text is cut to fit and ends in a NUL. Returns the new length, which is less
 * than size. Control characters in names become '?'.
 *
 * What is unknown reads as pc in hex, except that TC_STYLE_OBJECT then gives nothing. Outside
 * every symbol, the styles that show the object add the offset in it: "0x4005d4 [prog+0x5d4]".
 */
size_t tc_frame_text(char *buffer, size_t size, size_t length, const struct tc_frame_name *name,
		     enum tc_stack_style style);

/* Likewise for a frame of a stack: a space follows it in TC_STYLE_HEX, and otherwise a newline. */
size_t tc_stack_text_add(char *buffer, size_t size, size_t length, const struct tc_frame_name *name,
			 enum tc_stack_style style);
