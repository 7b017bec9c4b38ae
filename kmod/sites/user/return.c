// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Returns of user functions, without touching a return address. An entry notes the call under its
 * frame, and the return instruction that finds that frame runs the handlers.
 *
 * A frame may be left over from a call that never returned. So every entry that calls can come to
 * is probed, as is every jump to one: an entry that no jump has announced is a new call, and drops
 * what it finds.
 */
#include "kmod/arch/user_branch.h"
#include "kmod/sites/user/calls.h"
#include "kmod/sites/user/uprobe.h"
#include "kmod/slot/back_edge.h"
#include "kmod/slot/hit.h"

#define MAX_GOROUTINE_STACK SZ_4G

/* The start of Go's runtime.g, which compiled code relies on too. */
struct goroutine_stack {
	unsigned long low, high;
};

/* The signal stack never moves, and a handler changes the goroutine in the middle of a call. */
static struct frame_id identify_frame(const struct uprobe_site *self, struct pt_regs *regs,
				      unsigned long sp)
{
	bool may_move = self->settings.flags & TC_USER_IN_GO && !on_sig_stack(sp);

	for (u32 i = 0; may_move && i < GOROUTINE_CANDIDATES; i++) {
		unsigned long goroutine = goroutine_candidate(regs, i);
		struct goroutine_stack stack;

		if (goroutine &&
		    !copy_from_user(&stack, (const void __user *)goroutine, sizeof(stack)) &&
		    stack.low <= sp && sp < stack.high &&
		    stack.high - stack.low <= MAX_GOROUTINE_STACK)
			return (struct frame_id){ goroutine, stack.high - sp };
	}
	return (struct frame_id){ .sp = sp };
}

static struct user_frame *take_frame(const struct uprobe_site *self, struct pt_regs *regs,
				     unsigned long sp)
{
	const struct tracees *tracees = self->breakpoint->tracees;
	struct frame_id id = identify_frame(self, regs, sp);
	struct user_frame *frame = user_frame_take(tracees, id);

	/* A thread that C has started makes its stack a goroutine's in the middle of a call. */
	if (!frame && id.goroutine)
		frame = user_frame_take(tracees, (struct frame_id){ .sp = sp });
	return frame;
}

/* Another tracer's uretprobe replaces the address after our entry has read it. */
static bool returns_as_noted(const struct user_frame *frame, struct pt_regs *regs)
{
	unsigned long address;

	return read_return_address(regs, &address) &&
	       (address == frame->return_address || current->utask->return_instances);
}

static bool serve(const struct site *site, const struct hit *hit, hit_action *action)
{
	struct lane_guard guard;
	bool result;

	lane_enter(&guard);
	result = hit_serve(site, hit, action);
	lane_leave(&guard);
	return result;
}

static bool begin_call(const struct site *site, const struct hit *hit)
{
	if (!(uprobe_site_of(site)->settings.flags & TC_USER_LOSES_CALLS) &&
	    (!site->entry_handler || hit_run_entry_handler(site, hit)))
		return true;
	hit_count_loss(site, TC_LOSS_RETURN);
	return false;
}

/* frame may be NULL, and is made if the call is traced. */
static struct user_frame *note_call(const struct uprobe_site *self, struct pt_regs *regs,
				    struct frame_id id, struct user_frame *frame)
{
	const struct site *site = &self->site;
	u64 words[TC_ENTRY_WORDS] = {};
	const struct user_call call = { .site_id = site->id,
					.site_epoch = READ_ONCE(self->epoch),
					.instruction = instruction_pointer(regs),
					.word_count = site->entry_handler ? TC_ENTRY_WORDS : 0 };
	const struct hit hit = {
		.regs = regs, .words = words, .instruction = call.instruction, .is_entry = true
	};
	unsigned long return_address;

	if (!serve(site, &hit, begin_call))
		return frame;
	if (!frame && read_return_address(regs, &return_address))
		frame = user_frame_new(site->slot, id, return_address);
	if (!frame || !user_frame_add_call(site->slot, frame, &call, words))
		hit_count_loss(site, TC_LOSS_RETURN);
	return frame;
}

static bool was_sent_here(const struct user_frame *frame, const struct uprobe_site *entry,
			  struct pt_regs *regs)
{
	unsigned long bound;

	if (!returns_as_noted(frame, regs))
		return false;
	if (frame->state == FRAME_RUNNING)
		return entry->settings.flags & TC_USER_JOINS;
	return frame->state != FRAME_BINDING ||
	       (read_user_word(regs, frame->got_slot, &bound) &&
		bound == instruction_pointer(regs) - entry->settings.before);
}

static bool has_role(const struct uprobe_site *self, enum tc_user_role role)
{
	return self->site.kind == TC_SITE_USER_RETURN && self->settings.role == role;
}

/* entry is the first of its breakpoint's. */
static void entered(const struct uprobe_site *entry, struct pt_regs *regs)
{
	struct frame_id id = identify_frame(entry, regs, user_stack_pointer(regs));
	struct breakpoint *breakpoint = entry->breakpoint;
	struct user_frame *frame = user_frame_take(breakpoint->tracees, id);
	struct uprobe_site *self;
	bool may_be_swapped_out = false;

	if (frame && !was_sent_here(frame, entry, regs)) {
		user_frame_abandon(entry->site.slot, frame);
		may_be_swapped_out = !(entry->settings.flags & TC_USER_IN_GO);
		frame = NULL;
	} else if (frame && entry->settings.flags & TC_USER_LOSES_CALLS) {
		user_frame_miss(entry->site.slot, frame);
		frame = NULL;
	}

	if (!frame || frame->state != FRAME_LOOPING) {
		for_each_armed_site(self, breakpoint)
		{
			if (has_role(self, TC_USER_PROBED_ENTRY))
				frame = note_call(self, regs, id, frame);
		}
	}
	if (frame && may_be_swapped_out) {
		frame->may_be_swapped_out = true;
		frame->preserved_registers = hash_preserved_registers(regs);
	}
	if (frame) {
		frame->state = FRAME_RUNNING;
		user_frame_put(breakpoint->tracees, frame);
	}
}

/* Handlers see the registers as the caller will. The instruction still has to run afterwards. */
static void run_handlers(struct slot *slot, struct user_frame *frame, struct pt_regs *regs,
			 u32 popped)
{
	unsigned long pc = instruction_pointer(regs);

	instruction_pointer_set(regs, frame->return_address);
	regs->sp += popped;
	for (struct user_call *call = frame->calls; call; call = call->older) {
		const struct hit hit = { .regs = regs,
					 .words = call->words,
					 .instruction = call->instruction };
		const struct site *site;

		rcu_read_lock();
		site = user_call_site(slot, call);
		if (site)
			hit_site(site, &hit);
		rcu_read_unlock();
		cond_resched();
	}
	regs->sp -= popped;
	instruction_pointer_set(regs, pc);
	user_frame_free(slot, frame);
}

/* Does no harm, since the instruction is about to load the same. */
static void load_register(struct pt_regs *regs, u8 number, unsigned long address)
{
	unsigned long value;

	if (number != TC_NO_REGISTER && read_user_word(regs, address, &value))
		write_dwarf_register(regs, machine_of(regs), number, value);
}

static void returning(const struct uprobe_site *self, struct pt_regs *regs)
{
	const struct tc_user_return_settings *settings = &self->settings;
	unsigned long sp = user_stack_pointer(regs);
	struct user_frame *frame = take_frame(self, regs, sp + settings->displacement);

	if (!frame)
		return;
	load_register(regs, settings->base, sp);
	load_register(regs, settings->index, sp + user_word_size(regs));
	regs->sp += settings->displacement;
	if (frame->may_be_swapped_out &&
	    frame->preserved_registers != hash_preserved_registers(regs)) {
		/*
		 * Coroutines may take turns on one stack by copying it. This is another one's
		 * return.
		 */
		user_call_miss(self->site.slot, frame->calls);
		user_frame_put(self->breakpoint->tracees, frame);
	} else if (frame->state == FRAME_RUNNING && returns_as_noted(frame, regs)) {
		run_handlers(self->site.slot, frame, regs,
			     return_address_size(regs) + settings->popped);
	} else {
		user_frame_miss(self->site.slot, frame);
	}
	regs->sp = sp;
}

static void jumping(const struct uprobe_site *self, struct pt_regs *regs)
{
	struct user_frame *frame;

	if (!branch_is_taken(regs, self->settings.condition))
		return;
	frame = take_frame(self, regs, user_stack_pointer(regs));
	if (!frame)
		return;
	if (self->settings.flags & TC_USER_LOSES_CALLS)
		return user_frame_miss(self->site.slot, frame);
	frame->state = self->settings.flags & TC_USER_LOOPS ? FRAME_LOOPING : FRAME_JUMPING;
	user_frame_put(self->breakpoint->tracees, frame);
}

static unsigned long register_or_0(struct pt_regs *regs, u8 number)
{
	u64 value = 0;

	read_dwarf_register(regs, machine_of(regs), number, &value);
	return value;
}

static unsigned long operand_of(const struct tc_user_return_settings *settings,
				struct pt_regs *regs)
{
	unsigned long operand = register_or_0(regs, settings->base) +
				register_or_0(regs, settings->index) * settings->scale +
				settings->displacement;

	if (settings->flags & TC_USER_PC_RELATIVE)
		operand += instruction_pointer(regs);
	return is_32bit(regs) ? (u32)operand : operand;
}

/* A function may pop its return address, and jump there. */
static void return_by_jump(const struct uprobe_site *self, struct pt_regs *regs,
			   unsigned long target)
{
	struct user_frame *frame =
		take_frame(self, regs, user_stack_pointer(regs) - return_address_size(regs));

	if (frame && frame->return_address == target)
		run_handlers(self->site.slot, frame, regs, 0);
	else if (frame)
		user_frame_put(self->breakpoint->tracees, frame);
}

static void jumping_indirectly(const struct uprobe_site *self, struct pt_regs *regs)
{
	const struct tc_user_return_settings *settings = &self->settings;
	unsigned long start = instruction_pointer(regs) - settings->before;
	unsigned long operand = operand_of(settings, regs), target = operand;
	struct tracees *tracees = self->breakpoint->tracees;
	struct user_frame *frame;
	bool stays;

	/* The jump will fault too. */
	if (settings->flags & TC_USER_READS_MEMORY && !read_user_word(regs, operand, &target))
		return;
	stays = target - start < (unsigned long)settings->before + settings->after;
	if (stays && target != start && !(settings->flags & TC_USER_IN_PLT))
		return;

	frame = take_frame(self, regs, user_stack_pointer(regs));
	if (!frame)
		return RETURN_ADDRESS_SIZE ? return_by_jump(self, regs, target) : (void)0;
	/* As in longjmp, which comes to an old frame's stack pointer. */
	if (!returns_as_noted(frame, regs))
		return user_frame_abandon(tracees->slot, frame);
	if (!RETURN_ADDRESS_SIZE && target == frame->return_address)
		return run_handlers(tracees->slot, frame, regs, 0);

	if (breakpoints_cover(tracees, target)) {
		frame->state = FRAME_JUMPING;
	} else if (!stays || settings->flags & TC_USER_LOSES_CALLS) {
		return user_frame_miss(tracees->slot, frame);
	} else if (settings->flags & TC_USER_IN_PLT) {
		frame->state = FRAME_BINDING;
		frame->got_slot = operand;
	}
	user_frame_put(tracees, frame);
}

/* A function's first instruction may also be its last, so its entry comes first. */
void user_return_sites_reached(struct breakpoint *breakpoint, struct pt_regs *regs)
{
	struct uprobe_site *self, *entry = NULL;

	for_each_armed_site(self, breakpoint)
	{
		if (has_role(self, TC_USER_PROBED_ENTRY) || has_role(self, TC_USER_ENTRY))
			entry = entry ?: self;
	}
	if (entry)
		entered(entry, regs);

	for_each_armed_site(self, breakpoint)
	{
		if (self->site.kind != TC_SITE_USER_RETURN || has_role(self, TC_USER_PROBED_ENTRY))
			continue;
		charge_trap_to(&self->site);
		if (has_role(self, TC_USER_RET))
			returning(self, regs);
		else if (has_role(self, TC_USER_JUMP))
			jumping(self, regs);
		else if (has_role(self, TC_USER_INDIRECT_JUMP))
			jumping_indirectly(self, regs);
	}
}
