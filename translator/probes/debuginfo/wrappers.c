// SPDX-License-Identifier: GPL-2.0-or-later
#include "translator/probes/debuginfo/wrappers.h"

#include "translator/object/elf/demangle.h"
#include "translator/probes/code/control_flow.h"
#include "translator/probes/debuginfo/functions.h"
#include "translator/probes/types/die.h"

#define MAX_WRAPPER_SIZE 512
#define GO_ABI0 ".abi0"
#define RUST_SHIM "$u7b$$u7b$reify.shim$u7d$$u7d$"

/* call-offset: "h" NUMBER "_" | "v" NUMBER "_" NUMBER "_" */
static const char *skip_call_offset(const char *at)
{
	for (int numbers = *at == 'h' ? 1 : *at == 'v' ? 2 : -1; at && numbers; numbers--)
		at = numbers > 0 && strchr(at, '_') ? strchr(at, '_') + 1 : NULL;
	return at;
}

static char *thunk_target(const char *name)
{
	if (strncmp(name, "_ZT", 3) != 0)
		return NULL;

	const char *rest = skip_call_offset(name + 3 + (name[3] == 'c'));
	if (rest && name[3] == 'c')
		rest = skip_call_offset(rest);
	return rest ? xasprintf("_Z%s", rest) : NULL;
}

/* The shim's mark is part of the last identifier, which its length precedes. */
static char *shim_target(const char *name)
{
	const char *mark = strstr(name, RUST_SHIM), *at = name + strlen("_ZN");

	while (mark && at < mark) {
		char *word;
		size_t length = strtoul(at, &word, 10);

		if (!length || length > strlen(word))
			break;
		if (word + length == mark + strlen(RUST_SHIM) && word < mark)
			return xasprintf("%.*s%zu%.*s%s", (int)(at - name), name,
					 (size_t)(mark - word), (int)(mark - word), word,
					 word + length);
		at = word + length;
	}
	return NULL;
}

char *wrapped_name(const char *name)
{
	return strncmp(name, "_Z", 2) ? NULL : thunk_target(name) ?: shim_target(name);
}

/* What all entries of one function have in common; to be freed. NULL for a part of one. */
static char *identity_of(const char *name)
{
	size_t length;

	if (symbol_variant(name, &length) > VARIANT_CLONE)
		return NULL;

	AUTO(freep) char *stem = xasprintf("%.*s", (int)length, name);
	AUTO(freep) char *wrapped = wrapped_name(stem);
	return demangle(wrapped ?: stem) ?: MOVE(stem);
}

static bool may_be_wrapper(struct binary *binary, const char *name)
{
	AUTO(freep) char *wrapped = wrapped_name(name);

	if (wrapped || is_structor(name) || strstr(name, GO_ABI0))
		return true;
	if (!strchr(name, '.') || name[0] == '_')
		return false;

	AUTO(freep) char *other = xasprintf("%s" GO_ABI0, name);
	return symbols_named(&binary->symbols, other).count;
}

/* A branch on the way makes it recursion, except for Go's check of the stack. */
bool wrapper_forwards(struct binary *binary, const struct symbol *symbol)
{
	const char *name = symbol_name(&binary->symbols, symbol);
	struct instruction each;

	if (!binary_is_user(binary) || !may_be_wrapper(binary, name))
		return false;

	AUTO(freep) char *own = identity_of(name);
	u32 start = symbol->address.value, size = min_t(u32, symbol->size, MAX_WRAPPER_SIZE);
	for (u32 at = 0; own && at < size && instruction_at(binary, start + at, &each);
	     at += each.size) {
		const char *callee = each.target - start < symbol->size ?
					     NULL :
					     instruction_callee(binary, &each);
		AUTO(freep) char *other = callee ? identity_of(callee) : NULL;

		if (other && !strcmp(own, other))
			return true;
		if (instruction_decides(&each) && name[0] == '_')
			break;
	}
	return false;
}

symbol_list wrapper_thunks(struct binary *binary, Dwarf_Die *function)
{
	struct symbol_range all = symbols_starting(&binary->symbols, "_ZT", strlen("_ZT"));
	const struct symbol *symbol = NULL;
	symbol_list thunks = { 0 };
	struct object_address entry;
	size_t length;

	if (dwarf_hasattr_integrate(function, DW_AT_virtuality) &&
	    source_entry_of(binary, function, &entry))
		symbol = symbols_function_at(&binary->symbols, entry);
	if (!symbol)
		return thunks;

	const char *name = symbol_name(&binary->symbols, symbol);
	AUTO(freep) char *own = identity_of(name);
	symbol_variant(name, &length);
	VEC_FOR_EACH(thunk, &all) {
		AUTO(freep) char *target = thunk_target(symbol_name(&binary->symbols, thunk));
		AUTO(freep)
		char *other = target && strlen(target) == length ? identity_of(target) : NULL;

		if (own && other && !strcmp(own, other))
			VEC_PUSH_IN(&binary->probes->arena, &thunks, thunk);
	}
	return thunks;
}

bool wrapper_calls_variant(struct binary *binary, const struct instruction *instruction,
			   Dwarf_Die *destructor)
{
	const char *callee = instruction_callee(binary, instruction);
	size_t length;

	if (!callee || !is_structor(callee) || symbol_variant(callee, &length) > VARIANT_CLONE ||
	    (instruction->flow == FLOW_JUMP &&
	     dwarf_haspc(destructor, binary_to_dwarf(binary, OBJECT_ADDRESS(instruction->target))) >
		     0))
		return false;

	AUTO(freep) char *name = demangle_bare(callee);
	return name && !strcmp(name, source_name_of(binary, destructor));
}
