// SPDX-License-Identifier: GPL-2.0-or-later
/* Instructions of user programs. */
#include "kmod/sites/user/uprobe.h"

#include <linux/file.h>
#include <linux/fs.h>
#include <linux/srcu.h>

#include "kmod/sites/user/calls.h"
#include "kmod/sites/user/semaphore.h"
#include "kmod/slot/back_edge.h"
#include "kmod/slot/hit.h"
#include "kmod/task/target_set.h"

/* Keeps a site that leaves a breakpoint which stays armed. */
DEFINE_STATIC_SRCU(sites_srcu);

static struct breakpoint *breakpoint_of(struct uprobe_consumer *consumer)
{
	return container_of(consumer, struct breakpoint, hook.consumer);
}

/* Decides only where breakpoints go: a child inherits them, and other consumers set their own. */
static bool wants_breakpoint(struct uprobe_consumer *consumer,
			     UPROBE_FILTER_CONTEXT struct mm_struct *mm)
{
	struct breakpoint *breakpoint = breakpoint_of(consumer);
	bool is_tracee = tracees_include_mm(breakpoint->tracees, mm);

	if (READ_ONCE(breakpoint->is_asked_for) || breakpoint->is_probed_entry)
		slot_note_seen(breakpoint->tracees->slot,
			       is_tracee ? TC_SEEN_MAPPING : TC_SEEN_OTHER_MAPPING);
	return is_tracee &&
	       (READ_ONCE(breakpoint->is_asked_for) ||
		tracees_may_follow_into(breakpoint->tracees, mm, breakpoint->hook.inode));
}

static int instruction_reached(struct uprobe_consumer *consumer,
			       struct pt_regs *regs UPROBE_SESSION_DATA)
{
	struct breakpoint *breakpoint = breakpoint_of(consumer);
	const u8 prefix_size = breakpoint->hook.prefix_size;
	const struct hit hit = { .regs = regs,
				 .instruction = instruction_pointer(regs) - prefix_size };
	bool has_return_sites = false;
	struct uprobe_site *self;
	int index;

	if (!tracees_include_current(breakpoint->tracees))
		return UPROBE_HANDLER_REMOVE;

	instruction_pointer_set(regs, hit.instruction);
	index = srcu_read_lock(&sites_srcu);
	for_each_armed_site(self, breakpoint)
	{
		if (self->site.kind != TC_SITE_USER_ADDRESS)
			has_return_sites = true;
		else if (instruction_is_hit(&self->site, &self->instruction, regs))
			hit_site(&self->site, &hit);
		else if (self->instruction.role == TC_INSTRUCTION_BACK_EDGE)
			back_edge_reached(&self->site, &self->instruction, regs);
		else if (self->instruction.role == TC_INSTRUCTION_STARTS_FILE)
			semaphore_raise(self, regs);
	}
	if (has_return_sites && READ_ONCE(breakpoint->tracees->slot->is_running))
		user_return_sites_reached(breakpoint, regs);
	srcu_read_unlock(&sites_srcu, index);
	instruction_pointer_set(regs, instruction_pointer(regs) + prefix_size);
	return 0;
}

static int need_target_set(struct site *site, pid_t pid, struct reason *why)
{
	const char *point = site->texts[TC_TEXT_POINT];
	int err;

	if (pid != site->slot->config.target_pid)
		return refuse(why, -EINVAL, "%s: only the target's descendants can be followed",
			      point);
	err = target_set_need(site->slot, why);
	if (!err && !site->slot->target_set->has_target)
		return refuse(why, -ESRCH, "%s: there is no process %u", point, pid);
	return err;
}

static int join_breakpoint(struct uprobe_site *self, const struct tc_site_spec *spec,
			   struct file *file, struct reason *why)
{
	const char *point = self->site.texts[TC_TEXT_POINT];
	struct breakpoint *breakpoint;
	struct tracees *tracees;
	int err = spec->pid && spec->count ? need_target_set(&self->site, spec->pid, why) : 0;

	if (err)
		return err;
	tracees = tracees_get(self->site.slot, spec->pid, spec->count);
	if (tracees == ERR_PTR(-ESRCH))
		return refuse(why, -ESRCH, "%s: there is no process %u", point, spec->pid);
	if (IS_ERR(tracees))
		return PTR_ERR(tracees);

	breakpoint = breakpoint_get(tracees, file, spec->file_offset, why);
	if (IS_ERR(breakpoint)) {
		tracees_put(tracees);
		return PTR_ERR(breakpoint);
	}
	if (list_empty(&breakpoint->sites)) {
		breakpoint->hook.consumer.handler = instruction_reached;
		breakpoint->hook.consumer.filter = wants_breakpoint;
	}
	self->breakpoint = breakpoint;
	list_add_tail_rcu(&self->node, &breakpoint->sites);
	return 0;
}

static int init_address(struct uprobe_site *self, const struct tc_instruction_settings *settings,
			struct reason *why)
{
	struct breakpoint *breakpoint = self->breakpoint;
	u64 semaphore_offset = settings->semaphore_offset;

	if (settings->role >= TC_INSTRUCTION_ROLE_COUNT)
		return refuse(why, -EINVAL, "%s: there is no role %u",
			      self->site.texts[TC_TEXT_POINT], settings->role);
	self->instruction = *settings;
	WRITE_ONCE(breakpoint->is_asked_for, true);
	if (settings->role != TC_INSTRUCTION_PROBED || !semaphore_offset ||
	    semaphore_offset == breakpoint->hook.semaphore_offset)
		return 0;
	if (breakpoint->hook.semaphore_offset || breakpoint_is_armed(breakpoint))
		return refuse(why, -EINVAL, "%s: its instruction is probed with another semaphore",
			      self->site.texts[TC_TEXT_POINT]);
	breakpoint->hook.semaphore_offset = semaphore_offset;
	return 0;
}

static int init_return(struct uprobe_site *self, const struct tc_user_return_settings *settings,
		       struct reason *why)
{
	struct breakpoint *breakpoint = self->breakpoint;
	int err = 0;

	if (settings->role >= TC_USER_ROLE_COUNT)
		return refuse(why, -EINVAL, "%s: there is no role %u",
			      self->site.texts[TC_TEXT_POINT], settings->role);
	self->settings = *settings;
	if (settings->role == TC_USER_PROBED_ENTRY || settings->role == TC_USER_ENTRY) {
		breakpoint->before = settings->before;
		breakpoint->after = settings->after;
		breakpoint->is_entry = true;
	}
	if (settings->role == TC_USER_PROBED_ENTRY) {
		breakpoint->is_probed_entry = true;
		err = tracees_add_origin(breakpoint->tracees, breakpoint->hook.inode);
	}
	return err ?: user_calls_alloc(self->site.slot, why);
}

static int init(struct site *site, const struct tc_site_spec *spec, struct reason *why)
{
	struct uprobe_site *self = uprobe_site_of(site);
	bool is_return = site->kind == TC_SITE_USER_RETURN;
	const char *point = site->texts[TC_TEXT_POINT];
	struct file *file = fget(spec->fd);
	struct inode *inode;
	int err;

	if (!file)
		return refuse(why, -EBADF, "%s: its file is not open", point);
	inode = d_real_inode(file->f_path.dentry);
	if (!(file->f_mode & FMODE_READ))
		err = refuse(why, -EBADF, "%s: its file is not open for reading", point);
	else if (!S_ISREG(inode->i_mode) || spec->file_offset >= i_size_read(inode) ||
		 (!is_return && spec->semaphore_offset >= i_size_read(inode)))
		err = refuse(why, -EINVAL, "%s: it lies outside its file", point);
	else
		err = join_breakpoint(self, spec, file, why);
	fput(file);
	if (err)
		return err;
	return is_return ? init_return(self, &spec->settings.user_return, why) :
			   init_address(self, &spec->settings.instruction, why);
}

static void release(struct site *site)
{
	struct uprobe_site *self = uprobe_site_of(site);
	struct tracees *tracees;

	if (!self->breakpoint)
		return;
	tracees = self->breakpoint->tracees;
	list_del_rcu(&self->node);
	if (breakpoint_is_armed(self->breakpoint))
		synchronize_srcu_expedited(&sites_srcu);
	breakpoint_put(self->breakpoint);
	tracees_put(tracees);
}

static int arm(struct site *site, struct reason *why)
{
	struct uprobe_site *self = uprobe_site_of(site);
	int err;

	if (!breakpoint_is_armed(self->breakpoint))
		self->breakpoint->site_id = site->id;
	err = breakpoint_arm(self->breakpoint);
	if (err == -ENOTSUPP || err == -ENOEXEC)
		return refuse(why, -EOPNOTSUPP, "%s: the kernel cannot probe that instruction",
			      site->texts[TC_TEXT_POINT]);
	if (err)
		return refuse(why, err, "%s: the uprobe failed (error %d)",
			      site->texts[TC_TEXT_POINT], err);
	smp_store_release(&self->epoch, self->epoch + 1);
	return 0;
}

static void disarm(struct site *site)
{
	struct uprobe_site *self = uprobe_site_of(site);

	WRITE_ONCE(self->epoch, self->epoch + 1);
	breakpoint_disarm(self->breakpoint);
}

static bool is_in_file(const struct site *site, struct file *file)
{
	return breakpoint_is_in(uprobe_site_of(site)->breakpoint, file);
}

DEFINE_SITE_KIND(uprobe) = {
	.size = sizeof(struct uprobe_site),
	.trap_ns = 1000,
	.init = init,
	.release = release,
	.arm = arm,
	.disarm = disarm,
	.finish_disarming = breakpoints_finish_disarming,
	.is_in_file = is_in_file,
	.close_slot = user_calls_free,
};
