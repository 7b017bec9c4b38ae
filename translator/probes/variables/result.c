// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * $return. DWARF gives only its type, so the calling convention has to locate it. A compiler that
 * sees all calls of a function drops what none of them uses, and DWARF does not say so: the result
 * of such a function is there only if some caller is seen to read it.
 */
#include "translator/probes/abi/linkage.h"
#include "translator/probes/abi/liveness.h"
#include "translator/probes/abi/prologue.h"
#include "translator/probes/code/direct_calls.h"
#include "translator/probes/debuginfo/functions.h"
#include "translator/probes/types/die.h"
#include "translator/probes/variables/go_frame.h"

#define MAX_CALLER_DEPTH 4
#define MAX_CALLS 256
#define ARM64_RESULT_ADDRESS 8
#define LARGEST_IN_REGISTERS 16

static const char not_computed[] =
	"no caller is seen to use all of it, so the compiler may not compute it; returnval() gives the bare register";

static bool is_float(const struct probe_type *type)
{
	return type->kind == TYPE_FLOAT && !type->is_complex;
}

/* What is common to all conventions, and what Rust does with large structures. */
static const char *locate_by_convention(struct binary *binary, enum convention_kind kind,
					const struct probe_type *type, struct location *ret,
					bool *ret_is_in_memory)
{
	type = type_complete(type);
	if (kind != CONVENTION_UNKNOWN || is_float(type) ||
	    (type_is_scalar(type) && type->size <= sizeof(u64)))
		return convention_result(binary, kind, type, ret, ret_is_in_memory);
	*ret = (struct location){ 0 };
	*ret_is_in_memory = true;
	return "this language or calling convention does not say how it is returned";
}

static u64 used_by_callers(struct binary *binary, struct object_address entry, u64 wanted,
			   u32 depth, u32 *calls);

/* Of the registers that a function leaves as its callee has set them, those that it returns. */
static u64 passed_on(struct binary *binary, u32 address, u64 wanted, u32 depth, u32 *calls)
{
	const struct symbol *symbol =
		symbols_function_at(&binary->symbols, OBJECT_ADDRESS(address));
	struct instance function;
	struct location location;
	bool is_in_memory;

	if (!wanted || !symbol || !source_function_at(binary, symbol->address, &function))
		return 0;

	const struct probe_type *type = type_of_die(binary->dwarf_types, &function.die);
	struct linkage linkage = linkage_of(binary, &function.die, symbol);
	if (type_strip(type)->kind == TYPE_VOID)
		return 0;
	if (locate_by_convention(binary, linkage.convention, type, &location, &is_in_memory))
		return used_by_callers(binary, symbol->address, wanted, depth + 1, calls);

	wanted &= location_registers(&location);
	if (!linkage.may_be_changed || !direct_calls_of(binary, symbol->address).count)
		return wanted;
	return used_by_callers(binary, symbol->address, wanted, depth + 1, calls);
}

static u64 used_by_callers(struct binary *binary, struct object_address entry, u64 wanted,
			   u32 depth, u32 *calls)
{
	struct direct_calls callers = direct_calls_of(binary, entry);
	u64 used = 0;

	VEC_FOR_EACH(call, &callers) {
		struct liveness after = { .returned = wanted };

		if (used == wanted || depth > MAX_CALLER_DEPTH || ++*calls > MAX_CALLS)
			break;
		if (!call->is_jump)
			after = liveness_at(binary, OBJECT_ADDRESS(call->end), wanted);
		used |= after.read;
		used |= passed_on(binary, call->end - 1, after.returned & ~used, depth, calls);
	}
	return used;
}

static struct object_address start_of(const struct probe_scope *entry)
{
	return entry->symbol ? entry->symbol->address : entry->address;
}

/*
 * gcc drops a result only as a whole. Its callers may also read a register because they know that
 * the function leaves it alone.
 */
static bool is_computed(struct probe_scope *entry, const struct linkage *linkage, u64 registers)
{
	u32 calls = 0;
	u64 used = used_by_callers(entry->binary, start_of(entry), registers, 0, &calls);

	if (linkage->compiler != COMPILER_GCC)
		return used == registers;
	return (used || !registers) &&
	       !(registers & ~registers_written_by(entry->binary, start_of(entry)));
}

static bool holds_parameter(struct probe_scope *entry, u32 number)
{
	VEC_FOR_EACH(variable, &entry->variables) {
		if (variable->role == ROLE_PARAMETER && !variable->problem &&
		    location_registers(&variable->location) & register_bit(number))
			return true;
	}
	return false;
}

/* Whether an x86-64 function returns the hidden argument that it gets in that register. */
static bool returns_hidden_argument(struct probe_scope *entry, u32 number)
{
	if (binary_abi(entry->binary)->machine != TC_MACHINE_X86_64 ||
	    holds_parameter(entry, number))
		return false;

	AUTO(prologue_freep)
	struct prologue *run = prologue_follow(entry->binary, entry->address,
					       (struct prologue_goal){ .kind = GOAL_RETURN });
	return prologue_has_arrived(run) &&
	       register_of_fetch(prologue_register(run, DWARF_RAX)) == number;
}

static bool takes_hidden_argument(struct probe_scope *entry, u32 number)
{
	return !holds_parameter(entry, number) &&
	       liveness_at(entry->binary, entry->address, register_bit(number)).read;
}

/*
 * The register in which a function that may be changed gets its result's address; TC_NO_REGISTER if
 * that is not shown. LLVM may make it an ordinary first argument, which is not returned.
 */
static u32 hidden_argument(struct probe_scope *entry, const struct linkage *linkage)
{
	enum tc_machine machine = binary_abi(entry->binary)->machine;
	u32 first = machine == TC_MACHINE_ARM64		      ? 0 :
		    entry->convention == CONVENTION_MICROSOFT ? DWARF_RCX :
								DWARF_RDI;

	if (machine == TC_MACHINE_ARM64 && takes_hidden_argument(entry, ARM64_RESULT_ADDRESS))
		return ARM64_RESULT_ADDRESS;
	if (machine != TC_MACHINE_I386 && linkage->compiler == COMPILER_LLVM &&
	    takes_hidden_argument(entry, first))
		return first;
	return returns_hidden_argument(entry, first) ? first : TC_NO_REGISTER;
}

/* On x86 the address is returned. Otherwise a second site keeps it from the entry. */
static const char *locate_in_memory(struct probe_scope *entry, const struct linkage *linkage,
				    bool is_certain, struct location *ret)
{
	struct probes *probes = entry->probes;
	const struct abi *abi = binary_abi(entry->binary);
	const struct fetch *address = fetch_register(probes, abi->result);
	const char *problem = NULL;

	if (!is_certain || abi->machine == TC_MACHINE_ARM64) {
		struct probe_scope *saver =
			binary_is_user(entry->binary) ? entry_value_scope(entry) : NULL;
		u32 number = is_certain ? ARM64_RESULT_ADDRESS : hidden_argument(entry, linkage);

		if (!saver || number == TC_NO_REGISTER)
			return "it is returned in memory whose address is not known";
		problem = entry_value_save(saver, fetch_register(probes, number),
					   fetch_register(probes, abi->sp), &address);
	}
	*ret = location_whole(probes, PART_IN_MEMORY, address);
	return problem;
}

static const char *locate(struct probe_scope *entry, const struct probe_type *type,
			  struct location *ret)
{
	struct binary *binary = entry->binary;
	struct linkage linkage = linkage_of(binary, &entry->instance.die, entry->symbol);
	bool is_aggregate = type_has_fields(type_strip(type)), is_in_memory;
	enum convention_kind kind =
		is_aggregate || type_strip(type)->is_vector || type_strip(type)->is_complex ?
			scope_load(entry)->convention :
			linkage.convention;

	/* Under Microsoft's convention only gcc returns a vector, of one word, in rax. */
	if (kind == CONVENTION_MICROSOFT && type_strip(type)->is_vector &&
	    (linkage.compiler != COMPILER_GCC || type_strip(type)->size > sizeof(u64)))
		kind = CONVENTION_C;

	/* A function that is only called through pointers is not changed. */
	if (linkage.may_be_changed && linkage.compiler == COMPILER_LLVM && entry->symbol &&
	    symbol_is_plain(binary, entry->symbol) &&
	    !direct_calls_of(binary, start_of(entry)).count)
		linkage.may_be_changed = false;
	if (is_aggregate && linkage.compiler == COMPILER_GCC && kind == CONVENTION_C &&
	    returns_hidden_argument(entry, DWARF_RCX)) {
		*ret = location_whole(entry->probes, PART_IN_MEMORY,
				      fetch_register(entry->probes, DWARF_RAX));
		return NULL;
	}

	const char *problem = locate_by_convention(binary, kind, type, ret, &is_in_memory);
	if (problem && is_aggregate && die_language(&entry->instance.die) == DW_LANG_Rust &&
	    type_complete(type)->size > LARGEST_IN_REGISTERS)
		return locate_in_memory(entry, &linkage, false, ret);
	if (problem)
		return problem;
	if (is_in_memory)
		return locate_in_memory(entry, &linkage, !linkage.may_be_changed, ret);
	if (linkage.may_be_changed && !is_computed(entry, &linkage, location_registers(ret)))
		return not_computed;
	return NULL;
}

static const char *locate_by_prototype(struct binary *binary, const struct probe_type *type,
				       struct location *ret)
{
	bool is_in_memory;
	const char *problem = convention_result(binary, CONVENTION_C, type, ret, &is_in_memory);

	if (problem || !is_in_memory)
		return problem;
	*ret = location_whole(binary->probes, PART_IN_MEMORY,
			      fetch_register(binary->probes, DWARF_RAX));
	return binary_abi(binary)->machine == TC_MACHINE_ARM64 ?
		       "it is returned in memory whose address no register keeps" :
		       NULL;
}

void load_result(struct probe_scope *scope)
{
	struct probe_scope *entry = scope->entry;
	struct binary *binary = scope->binary;
	struct variable result = { .name = "return", .role = ROLE_RESULT };
	const struct btf_type *prototype;

	if (!frame_find_description(entry, &prototype)) {
		scope->missing_reason =
			arena_printf(&scope->probes->arena, "%s; returnval() needs no types",
				     entry->missing_reason);
		return;
	}
	if (!prototype &&
	    linkage_of(binary, &entry->instance.die, entry->symbol).compiler == COMPILER_GO) {
		go_add_results(scope);
		return;
	}

	result.type = prototype ? type_from_btf(binary->btf_types, prototype->type) :
				  type_of_die(binary->dwarf_types, &entry->instance.die);
	if (type_strip(result.type)->kind == TYPE_VOID)
		return;
	result.problem = prototype ? locate_by_prototype(binary, result.type, &result.location) :
				     locate(entry, result.type, &result.location);
	scope_add(scope, result);
}
