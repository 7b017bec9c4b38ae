// SPDX-License-Identifier: GPL-2.0-or-later
/* Built-ins for variables with no fixed address: a module's, a library's, a thread's. */
#include <linux/hash.h>
#include <linux/module.h>

#include "kmod/arch/arch.h"
#include "kmod/builtins/address_space.h"
#include "kmod/maps/kernel_code.h"
#include "kmod/maps/mapped_file.h"
#include "kmod/slot/hit.h"
#include "kmod/unwind/user_stack.h"
#include "runtime/exec/host.h"

#define GUESS_BITS 10

/* Where symbols were found. Each is checked when it is used, so none is ever out of date. */
static u32 guesses[1 << GUESS_BITS];

static bool is_symbol(const struct mod_kallsyms *table, u32 index, u64 key)
{
	return index < table->num_symtab && table->symtab[index].st_shndx != SHN_UNDEF &&
	       tc_symbol_key(table->strtab + table->symtab[index].st_name) == key;
}

static u64 find_symbol(const struct module *module, u64 key)
{
	const struct mod_kallsyms *table = rcu_dereference_raw(module->kallsyms);
	u32 *guess = &guesses[hash_64(key ^ (unsigned long)table, GUESS_BITS)];
	u32 index = READ_ONCE(*guess);

	if (is_symbol(table, index, key))
		return table->symtab[index].st_value;
	for (index = 1; index < table->num_symtab; index++) {
		if (is_symbol(table, index, key)) {
			WRITE_ONCE(*guess, index);
			return table->symtab[index].st_value;
		}
	}
	return 0;
}

static bool is_build(struct mapped_object *mapped, void *build)
{
	return mapped->kind == TC_MAPPED_OBJECT_IS_MODULE &&
	       !memcmp(kernel_code_of(mapped)->build_id, build, sizeof(u64));
}

static const struct kernel_code *find_build(u64 build)
{
	const struct code_range *range = ranges_search(kernel_ranges(), is_build, &build);

	return range ? kernel_code_of(range->mapped) : NULL;
}

/* A module that goes is freed a grace period after its struct kernel_code has dropped it. */
s64 tc_builtin_module_address(struct tc_context *context, s64 build, s64 key)
{
	const struct kernel_code *code;
	const struct module *module;
	u64 address;

	rcu_read_lock();
	code = build ? find_build(build) : site_of(context)->code;
	module = code ? READ_ONCE(code->module) : NULL;
	address = module ? find_symbol(module, key) : 0;
	rcu_read_unlock();
	if (!address)
		tc_raise(context,
			 module ? "the module has freed that variable, or does not list it" :
				  "that build of the module is not loaded");
	return address;
}

/* Bounds the time with interrupts off. */
#define MAX_SEARCHED_MAPPINGS 10000

struct file_search {
	u64 inode, size;
	u32 count;
};

static bool is_file_or_too_far(struct mapped_object *mapped, void *arg)
{
	struct file_search *search = arg;
	struct tc_mapped_object_info info;

	if (++search->count > MAX_SEARCHED_MAPPINGS)
		return true;
	if (mapped->kind != TC_MAPPED_OBJECT_IS_FILE)
		return false;
	mapped_file_describe(mapped, &info);
	return (!search->inode || info.inode == search->inode) && info.size == search->size;
}

s64 tc_builtin_file_bias(struct tc_context *context, s64 inode, s64 size)
{
	struct file_search search = { .inode = inode, .size = size };
	const struct code_range *range;
	u64 bias;

	rcu_read_lock();
	range = ranges_search(script_ranges(context, true), is_file_or_too_far, &search);
	bias = range ? range->bias : 0;
	rcu_read_unlock();
	if (search.count > MAX_SEARCHED_MAPPINGS)
		tc_raise(context,
			 "this process maps too many files to find that variable's library");
	else if (!range)
		tc_raise(context, "this process has not mapped the library of that variable");
	return bias;
}

s64 tc_builtin_thread_pointer(struct tc_context *context)
{
	if (!user_registers())
		tc_raise(context, "this task has no thread-local variables");
	return interrupted() ? interrupted()->thread_pointer : user_thread_pointer();
}
