// SPDX-License-Identifier: GPL-2.0-or-later
/* Built-ins about the trace, the hit and the time. */
#include <linux/jiffies.h>
#include <linux/ktime.h>
#include <linux/timex.h>

#include "kmod/arch/arch.h"
#include "kmod/maps/kernel_code.h"
#include "kmod/slot/hit.h"
#include "kmod/unwind/graph_tracer.h"
#include "kmod/unwind/user_stack.h"
#include "runtime/exec/host.h"

s64 tc_builtin_target(struct tc_context *context)
{
	return slot_of_context(context)->config.target_pid;
}

void tc_builtin_exit(struct tc_context *context)
{
	slot_stop_from_handler(slot_of_context(context), TC_STOP_EXIT);
}

void tc_builtin_site_text(struct tc_context *context, char *result, s64 which)
{
	const char *text = (u64)which < TC_SITE_TEXT_COUNT ? site_of(context)->texts[which] : "";

	if (which == TC_TEXT_TRACE)
		text = slot_of_context(context)->name;
	strscpy(result, text, context->string_size);
}

/* At the entry of a kernel function, ftrace has saved only some registers. */
static bool is_kernel_entry(const struct tc_context *context)
{
	return hit_of(context)->is_entry && site_of(context)->code;
}

static bool is_return_site(const struct site *site)
{
	return site->kind == TC_SITE_KERNEL_RETURN || site->kind == TC_SITE_USER_RETURN;
}

s64 tc_builtin_user_mode(struct tc_context *context)
{
	return hit_of(context)->regs && !is_kernel_entry(context) &&
	       user_mode(hit_of(context)->regs);
}

s64 tc_builtin_is_return(struct tc_context *context)
{
	return is_return_site(site_of(context)) && !hit_of(context)->is_entry;
}

s64 tc_builtin_is_32bit(struct tc_context *context)
{
	struct pt_regs *regs = user_registers();

	return regs && is_32bit(regs);
}

s64 tc_builtin_addr(struct tc_context *context)
{
	if (is_kernel_entry(context))
		return site_of(context)->address;
	if (site_of(context)->kind == TC_SITE_KERNEL_RETURN)
		return graph_tracer_returned_to(hit_of(context)->regs);
	return hit_of(context)->regs ? instruction_pointer(hit_of(context)->regs) : 0;
}

s64 tc_builtin_uaddr(struct tc_context *context)
{
	struct pt_regs *regs = user_registers();

	return regs ? instruction_pointer(regs) : 0;
}

/* The library adds this to a number of read_named_register(). */
#define FIRST_NAMED_REGISTER 0x10000

static s64 named_register(struct tc_context *context, const struct pt_regs *regs, bool is_entry,
			  u64 number)
{
	u64 value = 0;

	if (!read_named_register(regs, is_entry, number - FIRST_NAMED_REGISTER, &value))
		tc_raise(context,
			 is_entry ? "this register is not kept at the entry of a kernel function" :
				    "there is no such register");
	return value;
}

static s64 read_register(struct tc_context *context, const struct pt_regs *regs,
			 enum tc_machine machine, u64 number)
{
	u64 value = 0;

	if (!read_dwarf_register(regs, machine, number, &value))
		tc_raise(context, "there is no register %lld", number);
	return value;
}

s64 tc_builtin_register(struct tc_context *context, s64 number)
{
	struct pt_regs *regs = hit_of(context)->regs;

	if (!regs) {
		tc_raise(context, "this probe has no registers");
		return 0;
	}
	if (number >= FIRST_NAMED_REGISTER)
		return named_register(context, regs, is_kernel_entry(context), number);
	if (!is_kernel_entry(context))
		return read_register(context, regs, machine_of(regs), number);
	if (!entry_register_is_saved(number)) {
		tc_raise(context, "register %lld is not kept at the entry of a kernel function",
			 number);
		return 0;
	}
	return read_register(context, regs, KERNEL_MACHINE, number);
}

s64 tc_builtin_user_register(struct tc_context *context, s64 number)
{
	struct pt_regs *regs = user_registers();

	if (!regs) {
		tc_raise(context, "this task has no user registers");
		return 0;
	}
	if (number >= FIRST_NAMED_REGISTER)
		return named_register(context, regs, false, number);
	return read_register(context, regs, machine_of(regs), number);
}

s64 tc_builtin_vector_register(struct tc_context *context, s64 number, s64 word)
{
	struct vector_register value;

	if (tc_builtin_user_mode(context) && read_user_vector_register(number, &value))
		return value.words[word & 1];
	tc_raise(context, "this probe has no vector register %lld", number);
	return 0;
}

s64 tc_builtin_trace_argument(struct tc_context *context, s64 index)
{
	const struct site *site = site_of(context);

	if (unlikely((site->kind != TC_SITE_TRACEPOINT && site->kind != TC_SITE_NETFILTER) ||
		     (u64)index >= site->count)) {
		tc_raise(context, "this probe has no tracepoint argument %lld", index);
		return 0;
	}
	return hit_of(context)->words[index];
}

s64 tc_builtin_site_base(struct tc_context *context)
{
	const struct site *site = site_of(context);

	if (site->code && site->code->mapped.kind == TC_MAPPED_OBJECT_IS_KERNEL)
		return kernel_base();
	/* Of a module's text. Its other parts may lie elsewhere. */
	if (site->code)
		return site->code->segments[0].start - site->code->segments[0].address;
	if (site->kind == TC_SITE_USER_ADDRESS || site->kind == TC_SITE_USER_RETURN)
		return hit_of(context)->instruction - site->offset;
	tc_raise(context, "this probe lies in no object");
	return 0;
}

s64 tc_builtin_kernel_base(struct tc_context *context)
{
	return kernel_base();
}

static u64 *entry_word(struct tc_context *context, u64 index)
{
	if (site_of(context)->entry_handler && index < TC_ENTRY_WORDS)
		return &hit_of(context)->words[index];
	tc_raise(context, "this probe keeps no value %lld from a function's entry", index);
	return NULL;
}

void tc_builtin_entry_set(struct tc_context *context, s64 index, s64 value)
{
	u64 *word = entry_word(context, index);

	if (word)
		*word = value;
}

s64 tc_builtin_entry_get(struct tc_context *context, s64 index)
{
	const u64 *word = entry_word(context, index);

	return word ? *word : 0;
}

void tc_builtin_miss_return(struct tc_context *context)
{
	hit_count_loss(site_of(context), TC_LOSS_RETURN);
}

s64 tc_builtin_realtime_ns(struct tc_context *context)
{
	return ktime_get_real_fast_ns();
}

s64 tc_builtin_monotonic_ns(struct tc_context *context)
{
	return tc_clock_ns();
}

s64 tc_builtin_get_cycles(struct tc_context *context)
{
	return get_cycles();
}

s64 tc_builtin_jiffies(struct tc_context *context)
{
	return get_jiffies_64();
}

s64 tc_builtin_hz(struct tc_context *context)
{
	return HZ;
}
