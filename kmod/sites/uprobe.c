// SPDX-License-Identifier: GPL-2.0-or-later
/* Instructions of user programs, and returns of their functions. */
#include <linux/file.h>
#include <linux/fs.h>
#include <linux/path.h>
#include <linux/sched/signal.h>

#include "kmod/arch.h"
#include "kmod/compat/uprobes.h"
#include "kmod/sites/kinds.h"

/* A deeper family tree is not followed. */
#define MAX_GENERATIONS 256

struct uprobe_site {
	struct site site;
	struct uprobe_hook hook;
	struct path path;    /* keeps the inode, to which uprobes take no reference */
	struct pid *process; /* or NULL for all; with site.count, its descendants too */
};

static struct uprobe_site *uprobe_site_of(const struct site *site)
{
	return container_of(site, struct uprobe_site, site);
}

/* Under RCU. */
static bool applies_to(const struct uprobe_site *self, struct task_struct *task)
{
	for (u32 i = 0; i < (self->site.count ? MAX_GENERATIONS : 1) && task->pid; i++) {
		if (task_tgid(task) == self->process)
			return true;
		task = rcu_dereference(task->real_parent);
	}
	return false;
}

static bool applies_to_current(const struct uprobe_site *self)
{
	bool applies;

	if (!self->process)
		return true;
	rcu_read_lock();
	applies = applies_to(self, current);
	rcu_read_unlock();
	return applies;
}

/* Decides only where breakpoints go: a child inherits them, and other consumers set their own. */
static bool wants_breakpoint(struct uprobe_consumer *consumer,
			     UPROBE_FILTER_CONTEXT struct mm_struct *mm)
{
	struct uprobe_site *self = container_of(consumer, struct uprobe_site, hook.consumer);
	struct task_struct *process;
	bool wants = false;

	if (!self->process || mm == current->mm)
		return applies_to_current(self);

	rcu_read_lock();
	for_each_process(process) {
		wants = READ_ONCE(process->mm) == mm && applies_to(self, process);
		if (wants)
			break;
	}
	rcu_read_unlock();
	return wants;
}

static void call_entered(const struct site *site, struct pt_regs *regs)
{
	u64 words[TC_ENTRY_WORDS] = {};
	const struct hit hit = { .regs = regs,
				 .words = words,
				 .instruction = instruction_pointer(regs),
				 .is_entry = true };

	if (current->utask->depth >= MAX_URETPROBE_DEPTH)
		hit_miss_return(site, &hit);
	else if (hit_enter_user_call(site, &hit) && site->entry_handler)
		user_call_save(site, user_stack_pointer(regs), words);
}

static int instruction_reached(struct uprobe_consumer *consumer,
			       struct pt_regs *regs UPROBE_SESSION_DATA)
{
	struct uprobe_site *self = container_of(consumer, struct uprobe_site, hook.consumer);
	const struct hit hit = { .regs = regs, .instruction = instruction_pointer(regs) };

	if (!applies_to_current(self))
		return UPROBE_HANDLER_REMOVE;
	if (self->site.kind == TC_SITE_USER_RETURN)
		call_entered(&self->site, regs);
	else
		hit_site(&self->site, &hit);
	return 0;
}

/* On x86 the return has popped its address, and on i386 perhaps a struct result's too. */
static bool take_call(const struct site *site, struct pt_regs *regs, u64 words[TC_ENTRY_WORDS])
{
	unsigned long sp = entry_stack_pointer(regs);

	return user_call_take(site, sp, words) || (machine_of(regs) == TC_MACHINE_I386 &&
						   user_call_take(site, sp - sizeof(u32), words));
}

static int call_returned(struct uprobe_consumer *consumer, unsigned long function,
			 struct pt_regs *regs UPROBE_SESSION_DATA)
{
	struct uprobe_site *self = container_of(consumer, struct uprobe_site, hook.consumer);
	u64 words[TC_ENTRY_WORDS] = {};
	const struct hit hit = { .regs = regs, .words = words, .instruction = function };

	if (!applies_to_current(self) || !READ_ONCE(self->site.slot->is_running))
		return 0;
	if (self->site.entry_handler && !take_call(&self->site, regs, words))
		hit_miss_return(&self->site, &hit);
	else
		hit_site(&self->site, &hit);
	return 0;
}

static int init(struct site *site, const struct tc_site_spec *spec, struct reason *why)
{
	struct uprobe_site *self = uprobe_site_of(site);
	const char *point = site->texts[TC_TEXT_POINT];
	struct file *file = fget(spec->fd);

	if (!file)
		return refuse(why, -EBADF, "%s: its file is not open", point);
	self->path = file->f_path;
	path_get(&self->path);
	fput(file);

	self->hook.inode = d_real_inode(self->path.dentry);
	if (!S_ISREG(self->hook.inode->i_mode) ||
	    spec->file_offset >= i_size_read(self->hook.inode) ||
	    spec->semaphore_offset >= i_size_read(self->hook.inode))
		return refuse(why, -EINVAL, "%s: it lies outside its file", point);
	self->hook.offset = spec->file_offset;
	self->hook.semaphore_offset = spec->semaphore_offset;

	self->process = spec->pid ? find_get_pid(spec->pid) : NULL;
	if (spec->pid && !self->process)
		return refuse(why, -ESRCH, "%s: there is no process %u", point, spec->pid);

	self->hook.consumer.handler = instruction_reached;
	self->hook.consumer.ret_handler = site->kind == TC_SITE_USER_RETURN ? call_returned : NULL;
	self->hook.consumer.filter = wants_breakpoint;
	return site->entry_handler ? user_calls_alloc(site->slot) : 0;
}

static void release(struct site *site)
{
	struct uprobe_site *self = uprobe_site_of(site);

	put_pid(self->process);
	if (self->path.dentry)
		path_put(&self->path);
}

static int arm(struct site *site, struct reason *why)
{
	int err = uprobe_hook_add(&uprobe_site_of(site)->hook);

	if (err == -ENOTSUPP || err == -ENOEXEC)
		return refuse(why, -EOPNOTSUPP, "%s: the kernel cannot probe that instruction",
			      site->texts[TC_TEXT_POINT]);
	if (err)
		return refuse(why, err, "%s: the uprobe failed (error %d)",
			      site->texts[TC_TEXT_POINT], err);
	return 0;
}

static void disarm(struct site *site)
{
	uprobe_hook_remove(&uprobe_site_of(site)->hook);
}

bool uprobe_site_is_in(const struct site *site, struct file *file)
{
	return uprobe_site_of(site)->hook.inode == d_real_inode(file->f_path.dentry);
}

const struct site_kind uprobe_site_kind = {
	.size = sizeof(struct uprobe_site),
	.trap_ns = 1000,
	.init = init,
	.release = release,
	.arm = arm,
	.disarm = disarm,
	.finish_disarming = uprobe_hooks_wait,
};
