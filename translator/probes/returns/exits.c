// SPDX-License-Identifier: GPL-2.0-or-later
#include "translator/probes/returns/exits.h"

#include "runtime/stack/arm64.h"

/* Where calls of a function are seen. That may be a little after its start. */
struct entry {
	u32 start, site;
	struct fragment *fragment;
	bool is_probed, joins;
};

struct planner {
	struct flow_graph *graph;
	struct binary *binary;
	VEC(struct entry *) entries;
	struct table by_address; /* each from an entry's start to its site */
	exit_sites sites;
	bool has_new_obstacle;
};

static struct entry *entry_at(const struct planner *planner, u32 address)
{
	return table_get(&planner->by_address, &address, sizeof(address));
}

/* Code may jump into an instruction, past a prefix. A breakpoint there would change the other. */
static bool takes_probe(const struct planner *planner, u32 address)
{
	u8 marks = flow_graph_marks(planner->graph, address);

	return (marks & (BYTE_STARTS | BYTE_IS_INSIDE | BYTE_IS_DATA)) == BYTE_STARTS &&
	       instruction_takes_probe(planner->binary, OBJECT_ADDRESS(address));
}

static void obstruct(struct planner *planner, struct fragment *fragment, const char *obstacle)
{
	planner->has_new_obstacle |= !fragment->obstacle;
	fragment->obstacle = fragment->obstacle ?: obstacle;
}

static void add_entry(struct planner *planner, struct entry wanted)
{
	struct arena *arena = &planner->binary->probes->arena;
	struct entry *entry = arena_memdup(arena, &wanted, sizeof(wanted));

	VEC_PUSH_IN(arena, &planner->entries, entry);
	for (u32 address = entry->start; address <= entry->site; address++)
		table_put(&planner->by_address, &address, sizeof(address), entry);
}

static u32 function_start(const struct planner *planner, const struct fragment *fragment,
			  u32 address)
{
	const struct symbol *symbol =
		symbols_function_at(&planner->binary->symbols, OBJECT_ADDRESS(address));

	return max_t(u32, fragment->extent.start, symbol ? symbol->address.value : 0);
}

static void add_probed_entry(struct planner *planner, u32 site)
{
	struct fragment *fragment = flow_graph_find(planner->graph, site);

	if (!fragment || entry_at(planner, site))
		return;

	u32 start = function_start(planner, fragment, site);
	bool joins = site != start &&
		     uprobe_entry_address(planner->binary, OBJECT_ADDRESS(start)).value != site;
	add_entry(planner, (struct entry){ joins ? site : start, site, fragment, true, joins });
}

static void add_own_entry(struct planner *planner, struct fragment *fragment)
{
	u32 start = fragment->extent.start;
	u32 site = uprobe_entry_address(planner->binary, OBJECT_ADDRESS(start)).value;

	if (!fragment->is_part && !entry_at(planner, start) && !entry_at(planner, site) &&
	    takes_probe(planner, site))
		add_entry(planner, (struct entry){ start, site, fragment, false, false });
}

static struct tc_user_return_settings settings_for(enum tc_user_role role,
						   const struct fragment *fragment)
{
	return (struct tc_user_return_settings){ .role = role,
						 .flags = fragment->is_go ? TC_USER_IN_GO : 0,
						 .base = TC_NO_REGISTER,
						 .index = TC_NO_REGISTER };
}

static void add_site(struct planner *planner, struct fragment *fragment, u32 address,
		     struct tc_user_return_settings settings)
{
	if (!takes_probe(planner, address))
		obstruct(planner, fragment, "uprobes do not support an instruction that leaves it");
	else
		VEC_PUSH_IN(&planner->binary->probes->arena, &planner->sites,
			    { address, fragment->site_index, settings });
}

static bool describe_pop_before(struct binary *binary, u32 address,
				struct tc_user_return_settings *ret)
{
	struct machine_code code = code_at(binary, address - TC_ARM64_INSTRUCTION_SIZE);

	return arm64_describe_pop(&code, ret);
}

/* The kernel can neither step nor simulate retaa, so its site is at the end of the epilogue. */
static void plan_return(struct planner *planner, struct fragment *fragment,
			const struct instruction *instruction)
{
	struct tc_user_return_settings settings = settings_for(TC_USER_RET, fragment);
	u32 address = instruction->address;

	settings.popped = instruction->popped;
	if (planner->binary->file->machine == TC_MACHINE_ARM64 && !takes_probe(planner, address) &&
	    !(flow_graph_marks(planner->graph, address) & BYTE_IS_JUMPED_TO) &&
	    describe_pop_before(planner->binary, address, &settings))
		address -= TC_ARM64_INSTRUCTION_SIZE;
	add_site(planner, fragment, address, settings);
}

/* An entry would count the calls that come to it as missed. Elsewhere they would just be lost. */
static void pass_on_obstacle(struct planner *planner, struct fragment *from, u32 target)
{
	const struct fragment *to =
		fragment_holds(from, target) ? NULL : flow_graph_find(planner->graph, target);

	if (to && to->obstacle && !entry_at(planner, target))
		obstruct(planner, from, to->obstacle);
}

static bool is_within(const struct planner *planner, const struct entry *entry,
		      const struct fragment *fragment, u32 address)
{
	if (fragment == entry->fragment)
		return function_start(planner, fragment, address) == entry->start;
	return fragment->is_part && fragment->parent == entry->fragment;
}

static void plan_jump(struct planner *planner, struct fragment *fragment,
		      const struct instruction *jump)
{
	struct tc_user_return_settings settings = settings_for(TC_USER_JUMP, fragment);
	const struct entry *entry = entry_at(planner, jump->target);

	pass_on_obstacle(planner, fragment, jump->target);
	if (!entry || entry->joins)
		return;
	if (is_within(planner, entry, fragment, jump->address)) {
		/* Go starts over once the stack has grown, before the call has been seen. */
		if (fragment->is_go && jump->target != entry->site)
			return;
		settings.flags |= TC_USER_LOOPS;
	}
	if (jump->is_unfollowed)
		obstruct(planner, fragment, "it leaves by a jump that cannot be followed");
	settings.condition = jump->condition;
	add_site(planner, fragment, jump->address, settings);
}

/* A stub that is not bound yet jumps to the first section of the PLT. */
static struct extent reach_of(const struct planner *planner, const struct fragment *fragment)
{
	const struct spans *stubs = &planner->graph->extents.stubs;

	if (fragment->extent.source == EXTENT_PLT)
		return (struct extent){ .start = stubs->items[0].start,
					.end = max_t(u32, stubs->items[0].end,
						     fragment->extent.end) };
	return fragment->extent;
}

static void plan_indirect_jump(struct planner *planner, struct fragment *fragment,
			       const struct branch *branch)
{
	struct tc_user_return_settings settings = settings_for(TC_USER_INDIRECT_JUMP, fragment);
	const struct instruction *jump = &branch->instruction;
	struct extent reach = reach_of(planner, fragment);
	struct operand operand = jump->operand;

	if (jump->is_unfollowed) {
		settings.role = TC_USER_JUMP;
		settings.flags |= TC_USER_LOSES_CALLS;
		return add_site(planner, fragment, jump->address, settings);
	}
	if (fragment->extent.source == EXTENT_PLT && branch->destination.kind == VALUE_LOADED) {
		settings.flags |= TC_USER_IN_PLT;
		operand = (struct operand){
			.base = TC_NO_REGISTER,
			.index = TC_NO_REGISTER,
			.memory_size = 1,
			.is_pc_relative = true,
			.displacement = (s32)(branch->destination.address - jump->address),
		};
	}
	/* Its target has to be an entry, unless all of the function's code is known. */
	if (settings.flags & TC_USER_IN_PLT || fragment->has_cases) {
		settings.before = jump->address - reach.start;
		settings.after = reach.end - jump->address;
	}
	settings.flags |= (operand.memory_size ? TC_USER_READS_MEMORY : 0) |
			  (operand.is_pc_relative ? TC_USER_PC_RELATIVE : 0);
	settings.base = operand.base;
	settings.index = operand.index;
	settings.scale = operand.scale;
	settings.displacement = (s32)operand.displacement;
	add_site(planner, fragment, jump->address, settings);
}

static bool find_previous(const struct planner *planner, u32 address, struct instruction *ret)
{
	for (u32 size = 1; size <= MAX_INSTRUCTION_SIZE; size++) {
		if (flow_graph_marks(planner->graph, address - size) & BYTE_STARTS &&
		    instruction_at(planner->binary, address - size, ret) && ret->size == size)
			return true;
	}
	return false;
}

static struct fragment *fragment_holding(const struct planner *planner, u32 address)
{
	struct fragment *found = flow_graph_find(planner->graph, address);

	VEC_FOR_EACH(fragment, &planner->graph->fragments) {
		if (!found && fragment_holds(*fragment, address))
			found = *fragment;
	}
	return found;
}

/* Code that runs on into a function is announced by its last instruction, or one before padding. */
static void plan_fall_through(struct planner *planner, const struct entry *entry)
{
	struct instruction last = { .address = entry->start };
	bool is_only_way;

	do {
		if (!(flow_graph_marks(planner->graph, last.address) & BYTE_IS_FALLEN_TO) ||
		    !find_previous(planner, last.address, &last))
			return;
		is_only_way = !(flow_graph_marks(planner->graph, last.address) & BYTE_IS_JUMPED_TO);
	} while (last.flow == FLOW_NOP && !takes_probe(planner, last.address) && is_only_way);

	struct fragment *fragment = fragment_holding(planner, last.address);
	if (!fragment)
		return;

	struct tc_user_return_settings settings = settings_for(TC_USER_JUMP, fragment);
	if (last.raises_sp || last.is_unfollowed || last.flow == FLOW_CALL)
		obstruct(planner, fragment, "it runs on into another function");
	if (last.flow == FLOW_JUMP)
		settings.condition =
			opposite_condition(planner->binary->file->machine, last.condition);
	add_site(planner, fragment, last.address, settings);
}

static void plan_fragment(struct planner *planner, struct fragment *fragment)
{
	size_t count_before = planner->sites.count;

	VEC_FOR_EACH(continuation, &fragment->continuations)
		pass_on_obstacle(planner, fragment, continuation->value);
	VEC_FOR_EACH(branch, &fragment->branches) {
		if (branch->instruction.flow == FLOW_RETURN)
			plan_return(planner, fragment, &branch->instruction);
		else if (branch->instruction.flow == FLOW_JUMP)
			plan_jump(planner, fragment, &branch->instruction);
		else
			plan_indirect_jump(planner, fragment, branch);
	}
	if (fragment->obstacle)
		planner->sites.count = count_before;
}

static struct tc_user_return_settings settings_of_entry(const struct entry *entry,
							enum tc_user_role role)
{
	struct tc_user_return_settings settings = settings_for(role, entry->fragment);

	settings.flags |= (entry->fragment->obstacle ? TC_USER_LOSES_CALLS : 0) |
			  (entry->joins ? TC_USER_JOINS : 0);
	settings.before = entry->site - entry->start;
	settings.after = max_t(u32, entry->fragment->extent.end, entry->site + 1) - entry->site;
	return settings;
}

static void plan_all(struct planner *planner)
{
	planner->sites.count = 0;
	planner->has_new_obstacle = false;
	VEC_FOR_EACH(fragment, &planner->graph->fragments)
		plan_fragment(planner, *fragment);
	VEC_FOR_EACH(each, &planner->entries) {
		const struct entry *entry = *each;

		if (!entry->joins)
			plan_fall_through(planner, entry);
		if (!entry->is_probed)
			add_site(planner, entry->fragment, entry->site,
				 settings_of_entry(entry, TC_USER_ENTRY));
	}
}

exit_sites find_exits(struct flow_graph *graph, probed_entries *probed)
{
	struct planner planner = { .graph = graph, .binary = graph->binary };

	VEC_FOR_EACH(each, probed)
		add_probed_entry(&planner, each->address);
	VEC_FOR_EACH(fragment, &graph->fragments)
		add_own_entry(&planner, *fragment);
	do
		plan_all(&planner);
	while (planner.has_new_obstacle);

	VEC_FOR_EACH(each, probed) {
		const struct entry *entry = entry_at(&planner, each->address);

		each->obstacle = entry ? entry->fragment->obstacle : "the file has no code there";
		each->settings =
			entry ? settings_of_entry(entry, TC_USER_PROBED_ENTRY) :
				(struct tc_user_return_settings){ .flags = TC_USER_LOSES_CALLS };
	}
	table_release(&planner.by_address, NULL);
	return planner.sites;
}
