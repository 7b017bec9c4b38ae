// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * .callee and .callees: the functions that another calls directly, as DWARF's call sites list them.
 * A callee is probed at its entry, with a guard on the return addresses above it.
 */
#include "translator/probes/code/code.h"
#include "translator/probes/debuginfo/functions.h"
#include "translator/probes/kinds/kind.h"
#include "translator/probes/query/code_search.h"
#include "translator/probes/types/die.h"

#define MAX_CALLS 20000

struct callee {
	struct site_candidate candidate;
	const struct fetch *guard; /* NULL if every hit counts */
};

/* The return addresses between a function and the one that the probe point names. */
struct chain {
	struct object_address address;
	const struct chain *outer;
};

struct walk {
	struct code_search search;
	struct probe_scope *scope; /* like any of the callees' */
	VEC(struct callee *) callees;
	struct table known; /* of those, by candidate */
	bool matches_all;   /* -DSTAP_CALLEE_MATCHALL */
	u32 calls;
};

static void walk_block(struct walk *walk, struct instance *caller, Dwarf_Die *block,
		       const struct chain *chain, u32 depth, u32 nesting);

static void walk_release(struct walk *walk)
{
	code_search_release(&walk->search);
	table_release(&walk->known, NULL);
}

static const struct fetch *guard_of(struct walk *walk, const struct chain *chain)
{
	struct probes *probes = walk->scope->probes;
	const struct fetch *guard = NULL, *address;

	for (u32 i = 0; chain && !walk->matches_all; chain = chain->outer, i++) {
		if (scope_address(walk->scope, walk->scope->binary, chain->address, &address))
			return fetch_constant(probes, 0);
		guard = fetch_both(
			probes, guard,
			fetch_binary(probes, FETCH_EQUAL, fetch_operand(probes, i), address));
	}
	return guard;
}

static bool is_wanted(struct walk *walk, struct site_candidate *candidate)
{
	const struct query *query = walk->search.query;
	const struct code_pattern *pattern = &walk->search.pattern;
	Dwarf_Die *die = &candidate->instance.die;

	if (!candidate->is_call && (query_find(query, "call") || query_find(query, "return")))
		return false;
	if (pattern->file &&
	    (!die->addr || !path_matches(pattern->file, source_path_of(query->binary, die))))
		return false;
	return glob_matches(pattern->name, candidate->name) ||
	       (die->addr && glob_matches(pattern->name, dwarf_diename(die) ?: ""));
}

/* One that is reached in several ways has one site. */
static void note(struct walk *walk, struct site_candidate candidate, const struct chain *chain)
{
	struct probes *probes = walk->scope->probes;
	const uintptr_t key[] = { candidate.address.value, candidate.jump.value,
				  (uintptr_t)candidate.instance.die.addr };
	struct callee *callee = table_get(&walk->known, key, sizeof(key));

	if (!is_wanted(walk, &candidate))
		return;

	const struct fetch *guard = guard_of(walk, chain);
	if (callee) {
		callee->guard = guard && callee->guard ?
					fetch_binary(probes, FETCH_OR, callee->guard, guard) :
					NULL;
		return;
	}
	callee =
		arena_memdup(&probes->arena, &(struct callee){ candidate, guard }, sizeof(*callee));
	table_put(&walk->known, key, sizeof(key), callee);
	VEC_PUSH_IN(&probes->arena, &walk->callees, callee);
}

static bool is_in_unit_of(struct binary *binary, struct object_address address, Dwarf_Die *die)
{
	Dwarf_Die unit, own;

	return source_unit_at(binary, address, &unit) && dwarf_diecu(die, &own, NULL, NULL) &&
	       unit.addr == own.addr;
}

/* False for a call through a pointer, or into another object. */
static bool find_target(struct binary *binary, Dwarf_Die *call, struct site_candidate *ret)
{
	Dwarf_Die origin;

	if (!die_follow(call, DW_AT_call_origin, &origin) &&
	    !die_follow(call, DW_AT_abstract_origin, &origin))
		return false;
	ret->name = source_name_of(binary, &origin);
	if (die_has_code(&origin))
		return source_entry_of(binary, &origin, &ret->address);

	const char *name = die_text(&origin, DW_AT_linkage_name) ?: dwarf_diename(&origin);
	struct symbol_range range = symbols_named(&binary->symbols, name ?: "");
	VEC_FOR_EACH(symbol, &range) {
		ret->address = symbol->address;
		if ((symbol->flags & (SYMBOL_IS_CODE | SYMBOL_IS_IFUNC)) == SYMBOL_IS_CODE &&
		    (range.count == 1 || is_in_unit_of(binary, symbol->address, call) ||
		     ((symbol->flags & SYMBOL_IS_GLOBAL) &&
		      dwarf_hasattr_integrate(&origin, DW_AT_external))))
			return true;
	}
	return false;
}

static bool find_address(struct binary *binary, Dwarf_Die *die, unsigned int name,
			 struct object_address *ret)
{
	Dwarf_Attribute attribute;
	Dwarf_Addr address;

	return !dwarf_formaddr(dwarf_attr(die, name, &attribute), &address) &&
	       binary_from_dwarf(binary, address, ret);
}

/* A function that jumps to its callee leaves no return address, so the jump itself is probed. */
static void note_jump(struct walk *walk, Dwarf_Die *call, const struct chain *link,
		      struct site_candidate candidate)
{
	struct binary *binary = walk->scope->binary;
	bool is_possible = binary_is_user(binary) || !query_find(walk->search.query, "return");

	if (is_possible &&
	    (find_address(binary, call, DW_AT_call_pc, &candidate.jump) ||
	     instruction_jump_before(binary, link->address, candidate.address, &candidate.jump)))
		note(walk, candidate, NULL);
	else if (is_wanted(walk, &candidate))
		code_search_refuse(&walk->search, &candidate,
				   "its caller jumps to it, and leaves no return address");
}

static void walk_call(struct walk *walk, Dwarf_Die *call, const struct chain *chain, u32 depth)
{
	struct binary *binary = walk->scope->binary;
	struct site_candidate candidate = { .is_call = true };
	struct chain link = { .outer = chain };
	bool is_jump = dwarf_hasattr(call, DW_AT_call_tail_call) ||
		       dwarf_hasattr(call, DW_AT_GNU_tail_call);
	bool returns = find_address(binary, call, DW_AT_call_return_pc, &link.address) ||
		       find_address(binary, call, DW_AT_low_pc, &link.address);

	if ((!returns && !is_jump) || !find_target(binary, call, &candidate))
		return;
	if (source_function_at(binary, candidate.address, &candidate.instance))
		candidate.address = candidate.instance.entry;
	if (is_jump && !chain && !walk->matches_all) {
		note_jump(walk, call, &link, candidate);
		return;
	}
	note(walk, candidate, is_jump ? chain : &link);
	if (depth > 1 && candidate.instance.die.addr)
		walk_block(walk, &candidate.instance, &candidate.instance.die,
			   is_jump ? chain : &link, depth - 1, 0);
}

static void walk_inlined(struct walk *walk, struct instance *caller, Dwarf_Die *copy,
			 const struct chain *chain, u32 depth)
{
	struct binary *binary = walk->scope->binary;
	struct site_candidate candidate = { .name = source_name_of(binary, copy),
					    .instance = { .die = *copy,
							  .function = caller->function } };

	if (!source_entry_of(binary, copy, &candidate.address))
		return;
	candidate.instance.entry = candidate.address;
	note(walk, candidate, chain);
	if (depth > 1)
		walk_block(walk, &candidate.instance, copy, chain, depth - 1, 0);
}

static void walk_block(struct walk *walk, struct instance *caller, Dwarf_Die *block,
		       const struct chain *chain, u32 depth, u32 nesting)
{
	DIE_FOR_EACH_CHILD(child, block) {
		int tag = dwarf_tag(&child);
		bool is_call = tag == DW_TAG_call_site || tag == DW_TAG_GNU_call_site;

		if ((is_call || tag == DW_TAG_inlined_subroutine) && ++walk->calls > MAX_CALLS)
			return;
		if (is_call)
			walk_call(walk, &child, chain, depth);
		else if (tag == DW_TAG_inlined_subroutine)
			walk_inlined(walk, caller, &child, chain, depth);
		else if (tag == DW_TAG_lexical_block && nesting < MAX_DIE_DEPTH)
			walk_block(walk, caller, &child, chain, depth, nesting + 1);
	}
}

static bool defines_match_all(const struct translate_request *request)
{
	static const char name[] = "STAP_CALLEE_MATCHALL";

	VEC_FOR_EACH(define, &request->defines) {
		if (strcspn(*define, "=") == strlen(name) && !strncmp(*define, name, strlen(name)))
			return true;
	}
	return false;
}

static int find_callers(const struct query *query, struct probe_matches *ret)
{
	struct query inner = *query;

	inner.count = query->prefix_count + 1;
	inner.matches = ret;
	return resolve_function(&inner) ?: binary_load_dwarf(query->binary, query->error);
}

static int add_callees(struct walk *walk)
{
	struct query *query = walk->search.query;
	const struct fetch *common = query->guard;

	if (walk->calls > MAX_CALLS)
		return error_set(query->error, -EINVAL, "that comes to more than %d calls",
				 MAX_CALLS);
	VEC_FOR_EACH(callee, &walk->callees) {
		query->guard = fetch_both(query->probes, common, (*callee)->guard);
		code_search_add(&walk->search, (*callee)->candidate);
	}
	if (!walk->calls)
		return error_set(
			query->error, -ENOENT,
			"the debug info lists no calls there; only optimised code has that list");
	return code_search_conclude(&walk->search, "direct callee");
}

static int resolve_callee(struct query *given)
{
	struct query query = *given;
	struct point_component *callee = &query.components[query.prefix_count + 1];
	s64 depth = callee->argument == POINT_NUMBER ? callee->number : 1;
	AUTO(walk_release) struct walk walk = { 0 };
	struct probe_matches callers = { 0 };

	if (depth < 1 || depth > PROBE_MAX_CALLERS)
		return error_set(query.error, -EINVAL, "callees() takes a depth from 1 to %d",
				 PROBE_MAX_CALLERS);
	*callee = (struct point_component){ "callee", POINT_STRING, callee->string ?: "*", 0 };

	int err =
		find_callers(&query, &callers) ?: code_search_start(&walk.search, &query, "callee");
	if (err)
		return err;
	walk.matches_all = defines_match_all(query.probes->request);
	VEC_FOR_EACH(caller, &callers.found) {
		struct instance instance = caller->scope->instance;

		walk.scope = caller->scope;
		if (instance.die.addr ||
		    source_function_at(query.binary, caller->scope->address, &instance))
			walk_block(&walk, &instance, &instance.die, NULL, depth, 0);
	}
	return add_callees(&walk);
}

const struct point_shape callee_shapes[] = {
	{ PREFIX_ANY_CODE, "function$.callee$", resolve_callee },
	{ PREFIX_ANY_CODE, "function$.callee$.call", resolve_callee },
	{ PREFIX_ANY_CODE, "function$.callee$.return", resolve_callee },
	{ PREFIX_ANY_CODE, "function$.callees", resolve_callee },
	{ PREFIX_ANY_CODE, "function$.callees.call", resolve_callee },
	{ PREFIX_ANY_CODE, "function$.callees.return", resolve_callee },
	{ PREFIX_ANY_CODE, "function$.callees#", resolve_callee },
	{ PREFIX_ANY_CODE, "function$.callees#.call", resolve_callee },
	{ PREFIX_ANY_CODE, "function$.callees#.return", resolve_callee },
	{ 0 },
};
