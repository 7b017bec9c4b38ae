// SPDX-License-Identifier: GPL-2.0-or-later
/* runtime/platform.h in the kernel: memory, and the BPF JIT without the BPF verifier. */
#include "runtime/platform.h"

#include <linux/filter.h>
#include <linux/mm.h>
#include <linux/sched.h>
#include <linux/slab.h>

static_assert(sizeof(struct tc_bpf_insn) == sizeof(struct bpf_insn));

void *tc_alloc(size_t size)
{
	return size <= INT_MAX ? kvzalloc(size, GFP_KERNEL | __GFP_NOWARN) : NULL;
}

void tc_free(const void *memory)
{
	kvfree(memory);
}

void tc_yield(void)
{
	cond_resched();
}

int tc_native_call_offset(const void *function, s32 *ret)
{
	long offset = (long)function - (long)__bpf_call_base;

	if (offset != (s32)offset)
		return -ERANGE;
	*ret = offset;
	return 0;
}

int tc_native_compile(const struct tc_bpf_insn *insns, u32 count, struct tc_native *ret)
{
	struct bpf_prog *program = bpf_prog_alloc(bpf_prog_size(count), __GFP_NOWARN);
	int err = 0;

	if (!program)
		return -ENOMEM;

	program->len = count;
	memcpy(program->insnsi, insns, count * sizeof(*insns));

	/* Constant blinding replaces the program. */
	program = bpf_prog_select_runtime(program, &err);
	if (err) {
		bpf_prog_free(program);
		return err;
	}
	*ret = (struct tc_native){
		.entry = (void *)program->bpf_func,
		/* Only the kernel's interpreter, the JIT's stand-in, needs the instructions. */
		.argument = program->jited ? NULL : program->insnsi,
		.handle = program,
	};
	return 0;
}

void tc_native_free(struct tc_native *native)
{
	if (native->handle)
		bpf_prog_free(native->handle);
	native->handle = NULL;
}
