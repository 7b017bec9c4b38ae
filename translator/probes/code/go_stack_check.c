// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Code that Go may run twice, so that a probe has to go past it.
 *
 * Most Go functions begin by comparing the stack pointer, less their frame, with the goroutine's
 * guard. If that fails they call runtime.morestack, which grows the stack or yields, and then start
 * again from their first instruction.
 *
 * On arm64 the assembler builds large constants and addresses in x27. A goroutine that is preempted
 * before the instruction that uses x27 starts that sequence again.
 */
#include "translator/object/elf/go.h"
#include "translator/probes/binary/machine.h"
#include "translator/probes/code/code.h"

#define MAX_INSTRUCTIONS 10
#define PATTERN_SIZE 4

enum role { PREPARES, COMPARES, BRANCHES };

/* An instruction, known by its first four bytes in little-endian order. */
struct pattern {
	u32 mask, bits;
	u8 size; /* 0 ends a list */
	enum role role;
};

/* The goroutine is in r14, and has a guard at 16 and, for the system stack, at 24. */
static const struct pattern x86_64_patterns[] = {
	{ 0xffffffff, 0x348b4c64, 9, PREPARES }, /* mov %fs:N, %r14 */
	{ 0x00ffffff, 0x00c6c749, 7, PREPARES }, /* mov $N, %r14 */
	{ 0x00ffffff, 0x00358b4c, 7, PREPARES }, /* mov N(%rip), %r14 */
	{ 0xffffffff, 0x368b4d64, 4, PREPARES }, /* mov %fs:(%r14), %r14 */
	{ 0xffffffff, 0x24648d4c, 5, PREPARES }, /* lea N(%rsp), %r12 */
	{ 0xffffffff, 0x24a48d4c, 8, PREPARES },
	{ 0x00ffffff, 0x00e48949, 3, PREPARES }, /* mov %rsp, %r12 */
	{ 0x00ffffff, 0x00ec8149, 7, PREPARES }, /* sub $N, %r12 */
	{ 0x000000ff, 0x00000072, 2, PREPARES }, /* jb */
	{ 0x0000ffff, 0x0000820f, 6, PREPARES },
	{ 0x000000ff, 0x00000090, 1, PREPARES }, /* nop, to keep a branch within 32 bytes */
	{ 0x0000ffff, 0x00009066, 2, PREPARES },
	{ 0x00ffffff, 0x00001f0f, 3, PREPARES },
	{ 0x00ffffff, 0x00401f0f, 4, PREPARES },
	{ 0x00ffffff, 0x00441f0f, 5, PREPARES },
	{ 0xffffffff, 0x441f0f66, 6, PREPARES },
	{ 0x00ffffff, 0x00801f0f, 7, PREPARES },
	{ 0x00ffffff, 0x00841f0f, 8, PREPARES },
	{ 0xffffffff, 0x841f0f66, 9, PREPARES },
	{ 0xf7fffffb, 0x10663b49, 4, COMPARES }, /* cmp GUARD(%r14), %rsp or %r12 */
	{ 0x000000ff, 0x00000076, 2, BRANCHES }, /* jbe */
	{ 0x0000ffff, 0x0000860f, 6, BRANCHES },
	{ 0 },
};

/* The goroutine is in x28. */
static const struct pattern arm64_patterns[] = {
	{ 0xfffffbff, 0xf9400b90, 4, PREPARES }, /* ldr x16, [x28, GUARD] */
	{ 0xffffffff, 0x910003f1, 4, PREPARES }, /* mov x17, sp */
	{ 0xdf8003ff, 0xd10003f1, 4, PREPARES }, /* sub or subs x17, sp, N */
	{ 0xdf80001f, 0xd280001b, 4, PREPARES }, /* movz or movk x27, N */
	{ 0xff8003ff, 0xb20003fb, 4, PREPARES }, /* orr x27, xzr, N */
	{ 0xffffffff, 0xeb3b63f1, 4, PREPARES }, /* subs x17, sp, x27 */
	{ 0xff00001f, 0x54000003, 4, PREPARES }, /* b.lo */
	{ 0xffffffff, 0xeb3063ff, 4, COMPARES }, /* cmp sp, x16 */
	{ 0xffffffff, 0xeb10023f, 4, COMPARES }, /* cmp x17, x16 */
	{ 0xff00001f, 0x54000009, 4, BRANCHES }, /* b.ls */
	{ 0 },
};

static const struct pattern *pattern_at(struct binary *binary, struct object_address address)
{
	const u8 *code = binary_bytes_at(binary, address, PATTERN_SIZE);
	const struct pattern *pattern =
		binary_abi(binary)->machine == TC_MACHINE_ARM64 ? arm64_patterns : x86_64_patterns;
	u32 start;

	if (!code)
		return NULL;
	memcpy(&start, code, sizeof(start));
	for (; pattern->size; pattern++) {
		if ((start & pattern->mask) == pattern->bits)
			return pattern;
	}
	return NULL;
}

struct object_address instruction_skip_stack_check(struct binary *binary,
						   struct object_address entry)
{
	struct object_address address = entry;
	bool has_compared = false;

	for (u32 i = 0; i < MAX_INSTRUCTIONS; i++) {
		const struct pattern *pattern = pattern_at(binary, address);

		if (!pattern)
			break;
		address.value += pattern->size;
		if (pattern->role == BRANCHES)
			return has_compared && is_built_by_go(binary->file) ? address : entry;
		has_compared |= pattern->role == COMPARES;
	}
	return entry;
}

static bool only_sets_x27(struct binary *binary, struct object_address address)
{
	const u8 *code = binary_bytes_at(binary, address, PATTERN_SIZE);
	u32 word = 0;

	if (code)
		memcpy(&word, code, sizeof(word));

	bool has_immediate = (word & 0x1c000000) == 0x10000000; /* adrp, add, orr, movz, movk... */
	bool loads_literal = (word & 0x3f000000) == 0x18000000;
	return (word & 0x1f) == 27 && (has_immediate || loads_literal);
}

struct object_address instruction_skip_restartable(struct binary *binary,
						   struct object_address address)
{
	if (binary_abi(binary)->machine != TC_MACHINE_ARM64 || !is_built_by_go(binary->file))
		return address;
	for (u32 i = 0; i < MAX_INSTRUCTIONS && only_sets_x27(binary, address); i++)
		address.value += PATTERN_SIZE;
	return address;
}
