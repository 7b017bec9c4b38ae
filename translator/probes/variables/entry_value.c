// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * DWARF may say that a variable equals what a register held when the function was entered. A second
 * site, at that entry, then saves the value for each call.
 */
#include "translator/probes/binary/machine.h"
#include "translator/probes/code/code.h"
#include "translator/probes/code/refusal.h"
#include "translator/probes/debuginfo/entries.h"
#include "translator/probes/debuginfo/functions.h"
#include "translator/probes/values/symbolic_byte.h"
#include "translator/probes/variables/scope.h"

struct probe_scope *entry_value_scope(const struct probe_scope *user)
{
	struct binary *binary = user->binary;
	struct probe_scope *scope = scope_new(user->probes, binary, NULL);
	Dwarf_Die function = user->instance.function;

	if (!function.addr || !source_entry_of(binary, &function, &scope->address))
		return NULL;
	scope->has_address = scope->is_first_instruction = true;
	scope->is_ftrace = !binary_is_user(binary);
	scope->symbol = symbols_function_at(&binary->symbols, scope->address);
	scope->instance = (struct instance){ function, function, scope->address };
	scope->pid = user->pid;
	scope->with_descendants = user->with_descendants;
	return scope;
}

static bool is_same(const struct entry_value_saver *a, const struct entry_value_saver *b)
{
	const struct probe_scope *left = a->match.scope, *right = b->match.scope;

	return a->value == b->value && left->binary == right->binary &&
	       left->address.value == right->address.value && left->pid == right->pid;
}

static s64 number_of(struct probes *probes, const struct entry_value_saver *saver)
{
	VEC_FOR_EACH(other, &probes->savers) {
		if (is_same(other, saver))
			return other - probes->savers.items;
	}
	VEC_PUSH_IN(&probes->arena, &probes->savers, *saver);
	return (s64)probes->savers.count - 1;
}

u64 registers_clobbered_before_site(const struct probe_scope *scope)
{
	struct binary *binary = scope->binary;
	u32 site =
		binary_is_user(binary) ? code_skip_vector_loads(binary, scope->address).value : 0;
	struct semantics semantics;
	u64 clobbered = 0;

	for (u32 at = scope->address.value; at < site && semantics_at(binary, at, &semantics);
	     at += semantics.instruction.size)
		clobbered |= semantics.written;
	return clobbered;
}

static bool reads_any_of(const struct fetch *fetch, u64 registers)
{
	for (; fetch; fetch = fetch->left) {
		if (register_bit(register_of_fetch(fetch)) & registers)
			return true;
	}
	return false;
}

const char *entry_value_save(struct probe_scope *scope, const struct fetch *value,
			     const struct fetch *frame, const struct fetch **ret)
{
	struct probes *probes = scope->probes;
	struct binary *binary = scope->binary;
	enum tc_site_kind kind = scope->is_ftrace ? TC_SITE_KERNEL_ENTRY : TC_SITE_USER_ADDRESS;
	struct object_address address =
		scope->is_ftrace ? ftrace_site_address(binary, scope->address, scope->symbol) :
				   code_skip_vector_loads(binary, scope->address);
	const char *name = source_name_of(binary, &scope->instance.function);
	const char *refusal = site_refusal(binary, kind, address, scope->symbol);

	if (!refusal && reads_any_of(value, registers_clobbered_before_site(scope)))
		refusal = "its first instruction changes that register";
	if (!refusal && !scope->is_ftrace &&
	    scope_function_entries(scope, address).all.items->back_edges.count)
		refusal = "a loop leads back to it";
	if (refusal)
		return arena_printf(
			&probes->arena,
			"it needs a register from the entry of '%s', which cannot be probed: %s",
			name, refusal);

	struct probe_match match =
		match_new(kind, arena_printf(&probes->arena, "the entry of %s", name), name, scope);

	scope->is_named = true;
	match_set_address(&match, binary, address, scope->symbol);
	if (scope->is_ftrace) {
		match.site.settings.is_named = true;
	} else {
		match.site.pid = scope->pid;
		match.site.count = scope->with_descendants;
	}

	const struct abi *abi = binary_abi(binary);
	struct entry_value_saver saver = { match,
					   fetch_with(probes, FETCH_ADD,
						      fetch_register(probes, abi->sp),
						      abi->return_address_size),
					   value };
	*ret = fetch_entry_value(probes, frame, number_of(probes, &saver));
	return NULL;
}
