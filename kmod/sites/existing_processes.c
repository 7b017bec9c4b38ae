// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * process.begin for the processes that are there at the start. They are not woken: a work item
 * visits each, borrows its memory, and runs the handler, whose built-ins ask about the visited
 * task.
 */
#include <linux/kthread.h>
#include <linux/sched/mm.h>
#include <linux/sched/signal.h>

#include "kmod/builtins/task.h"
#include "kmod/compat/tasks.h"
#include "kmod/slot/hit.h"
#include "runtime/exec/host.h"

struct existing_processes_site {
	struct site site;
	bool is_done;
};

static void visit(const struct site *site, struct task_struct *process)
{
	const struct hit hit = { .subject = process };
	struct mm_struct *mm = get_task_mm(process);

	if (!mm)
		return;
	kthread_use_mm(mm);
	hit_site(site, &hit);
	kthread_unuse_mm(mm);
	mmput(mm);
}

/* The process with the lowest id from *id on, with a reference; or NULL. */
static struct task_struct *next_process(pid_t *id)
{
	struct task_struct *process = NULL;
	struct pid *pid;

	rcu_read_lock();
	while (!process && (pid = find_ge_pid(*id, &init_pid_ns))) {
		*id = pid_nr(pid) + 1;
		process = get_pid_task(pid, PIDTYPE_TGID);
	}
	rcu_read_unlock();
	return process;
}

static void visit_all(struct site *site)
{
	struct existing_processes_site *self =
		container_of(site, struct existing_processes_site, site);
	u64 started_ns = ktime_get_ns();
	struct task_struct *process;
	pid_t id = 1;

	/* A site that is added to a running slot comes from a process, which has its own memory. */
	if (self->is_done || !(current->flags & PF_KTHREAD))
		return;
	self->is_done = true;
	while (READ_ONCE(site->slot->is_running) && (process = next_process(&id))) {
		/* A younger one has been seen as it was forked. */
		if (process->start_time < started_ns)
			visit(site, process);
		put_task_struct(process);
		cond_resched();
	}
}

DEFINE_SITE_KIND(existing_processes) = {
	.size = sizeof(struct existing_processes_site),
	.start = visit_all,
};

static struct task_struct *visited(struct tc_context *context)
{
	return hit_task(site_of(context), hit_of(context));
}

s64 tc_builtin_visited_number(struct tc_context *context, s64 builtin)
{
	return task_number(visited(context), builtin);
}

void tc_builtin_visited_name(struct tc_context *context, char *result, s64 builtin)
{
	task_name(visited(context), builtin, result);
}
