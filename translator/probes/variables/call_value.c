// SPDX-License-Identifier: GPL-2.0-or-later
#include "translator/probes/variables/call_value.h"

#include "runtime/stack/arm64.h"
#include "translator/probes/abi/liveness.h"
#include "translator/probes/code/direct_calls.h"
#include "translator/probes/debuginfo/functions.h"
#include "translator/probes/types/die.h"
#include "translator/probes/variables/expression.h"

#define MAX_CALLERS 16
#define MAX_NODES 64

static const char not_passed[] = "it is not passed, and not every caller says what it would be";

/* From the registers before a call to those after it. NULL if the tree is too large. */
static const struct fetch *after_call(struct binary *binary, const struct fetch *fetch, u32 *nodes)
{
	struct probes *probes = binary->probes;
	const struct abi *abi = binary_abi(binary);

	if (fetch == fetch_register(probes, abi->sp))
		return fetch_with(probes, FETCH_ADD, fetch, abi->return_address_size);
	if (!fetch->left)
		return fetch;

	const struct fetch *left =
		++*nodes > MAX_NODES ? NULL : after_call(binary, fetch->left, nodes);
	const struct fetch *right =
		left && fetch->right ? after_call(binary, fetch->right, nodes) : NULL;
	if (!left || (fetch->right && !right))
		return NULL;
	if (fetch->kind == FETCH_ENTRY_VALUE)
		return fetch_entry_value(probes, left, fetch->number);
	return fetch->kind == FETCH_CALL ? fetch_call(probes, fetch->builtin, left, right) :
					   fetch_binary(probes, fetch->op, left, right);
}

static bool find_value(Dwarf_Die *site, Dwarf_Die *parameter, Dwarf_Attribute *ret)
{
	DIE_FOR_EACH_CHILD(child, site) {
		Dwarf_Die named;

		if ((die_follow(&child, DW_AT_call_parameter, &named) ||
		     die_follow(&child, DW_AT_abstract_origin, &named)) &&
		    named.addr == parameter->addr)
			return dwarf_attr(&child, DW_AT_call_value, ret) ||
			       dwarf_attr(&child, DW_AT_GNU_call_site_value, ret);
	}
	return false;
}

/* NULL if it is not known. */
static const struct fetch *value_at_call(struct probe_scope *entry, const struct direct_call *call,
					 Dwarf_Die *parameter, u32 nesting)
{
	struct probe_scope *caller = scope_new(entry->probes, entry->binary, NULL);
	Dwarf_Attribute attribute;
	struct evaluation evaluation = { caller, entry->binary, &attribute, .nesting = nesting };
	const struct fetch *value;
	Dwarf_Die site;
	Dwarf_Op *ops;
	size_t count;

	caller->has_address = true;
	caller->address = OBJECT_ADDRESS(call->end - 1);
	caller->is_ftrace = entry->is_ftrace;
	caller->pid = entry->pid;
	caller->with_descendants = entry->with_descendants;
	if (!call_site_at(entry->binary, OBJECT_ADDRESS(call->end), &caller->instance, &site) ||
	    !find_value(&site, parameter, &attribute) ||
	    dwarf_getlocation(&attribute, &ops, &count) || count > MAX_NODES ||
	    expression_evaluate(&evaluation, ops, count, &value))
		return NULL;
	return call->is_jump ? value : after_call(entry->binary, value, &(u32){ 0 });
}

/* 1 in a call from there, and else 0; or NULL. */
static const struct fetch *is_called_by(struct probe_scope *entry, const struct direct_call *call)
{
	struct probes *probes = entry->probes;
	const struct abi *abi = binary_abi(entry->binary);
	const struct fetch *wanted;

	if (!binary_is_user(entry->binary) ||
	    scope_address(entry, entry->binary, OBJECT_ADDRESS(call->end), &wanted))
		return NULL;
	return fetch_binary(probes, FETCH_EQUAL, wanted,
			    abi->machine == TC_MACHINE_ARM64 ?
				    fetch_register(probes, TC_ARM64_LR) :
				    fetch_memory(probes, true, fetch_register(probes, abi->sp),
						 abi->word_size));
}

const char *call_site_argument(struct probe_scope *entry, Dwarf_Die *parameter, u32 nesting,
			       const struct fetch **ret)
{
	struct probes *probes = entry->probes;
	struct direct_calls callers = direct_calls_of(
		entry->binary, entry->symbol ? entry->symbol->address : entry->address);
	const struct fetch *first = NULL;

	if (!callers.count || callers.count > MAX_CALLERS)
		return not_passed;
	VEC_FOR_EACH(call, &callers) {
		const struct fetch *value = value_at_call(entry, call, parameter, nesting);
		const struct fetch *is_this =
			value && first && value != first ? is_called_by(entry, call) : NULL;

		/* After a jump, the return address does not tell who has made it. */
		if (!value || (call->is_jump && callers.count > 1) ||
		    (first && value != first && !is_this))
			return not_passed;
		if (!first)
			*ret = first = value;
		else if (is_this)
			*ret = fetch_binary(
				probes, FETCH_ADD, *ret,
				fetch_binary(probes, FETCH_MULTIPLY, is_this,
					     fetch_binary(probes, FETCH_SUBTRACT, value, first)));
	}
	return NULL;
}
