// SPDX-License-Identifier: GPL-2.0-or-later
/* runtime/platform.h in the kernel: memory, and the BPF JIT without the BPF verifier. */
#include "kmod/base/lane.h"
#include "kmod/base/quota.h"
#include "kmod/compat/bpf.h"
#include "kmod/compat/slab.h"
#include "runtime/platform.h"

#include <linux/filter.h>
#include <linux/mm.h>
#include <linux/sched.h>
#include <linux/slab.h>
#include <linux/vmalloc.h>

static_assert(sizeof(struct tc_bpf_insn) == sizeof(struct bpf_insn));

/* Beyond two pages, kmalloc() would round up by too much. */
static bool is_small(size_t size)
{
	return size <= 2 * PAGE_SIZE;
}

void *tc_alloc(size_t size)
{
	might_sleep();
	if (is_small(size))
		return kzalloc(size, GFP_SLOT);
	return size <= INT_MAX ? __vmalloc(size, GFP_SLOT | __GFP_ZERO) : NULL;
}

void *tc_alloc_atomic(size_t size)
{
	assert_off_lane();
	return kmalloc(size, GFP_NOWAIT | __GFP_NOWARN);
}

size_t tc_alloc_size(size_t size)
{
	return is_small(size) ? kmalloc_size_roundup(size) : PAGE_ALIGN(size);
}

void tc_free(const void *memory)
{
	kvfree(memory);
}

void tc_yield(void)
{
	cond_resched();
}

bool tc_native_has_atomics(void)
{
	return BPF_JIT_HAS_ATOMICS;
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

	might_sleep();
	if (!program)
		return -ENOMEM;

	bpf_prog_drop_counters(program);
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
		.size = program->pages * PAGE_SIZE + tc_alloc_size(sizeof(*program->aux)) +
			program->jited_len,
	};
	return 0;
}

void tc_native_free(struct tc_native *native)
{
	if (native->handle)
		bpf_prog_free(native->handle);
	native->handle = NULL;
}
