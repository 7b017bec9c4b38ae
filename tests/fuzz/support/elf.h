/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Wraps an input in a small program, so that every mutation reaches the section's own parser. */
#pragma once

#include <elf.h>

#include "tests/fuzz/support/fuzz.h"

/* The code reaches far to both sides of the other sections, for their relative pointers' sake. */
#define PROGRAM_CODE 0x1000
#define PROGRAM_CODE_SIZE 0x1000000
#define PROGRAM_SECTIONS 0x800000
/* Its function f starts at PROGRAM_CODE. It also has a variable, counter. */
#define PROGRAM_FUNCTION_SIZE 64

struct section {
	const char *name;
	u32 type;
	const void *data;
	size_t size;
};

/* An odd choice gives a program for arm64, and an even one for x86-64. */
void program_write(struct buffer *file, u8 choice, const struct section *sections, size_t count);
