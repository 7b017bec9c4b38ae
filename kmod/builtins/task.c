// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Built-ins about the task that was hit. Ids are the initial namespace's. The kernel's helpers are
 * avoided, since a script may be probing them.
 */
#include "kmod/builtins/task.h"

#include <linux/cred.h>
#include <linux/pid_namespace.h>
#include <linux/sched/signal.h>

#include "kmod/slot/hit.h"
#include "runtime/exec/host.h"

/* A task that has been reaped, and is about to leave the CPU, has no parent. */
static const struct task_struct *parent(const struct task_struct *task)
{
	assert_in_rcu();
	return pid_alive(task) ? rcu_dereference(task->real_parent) : task;
}

static s64 group_id(const struct task_struct *task, enum pid_type type)
{
	pid_t id;

	rcu_read_lock();
	id = pid_alive(task) ? pid_nr(READ_ONCE(task->signal->pids[type])) : 0;
	rcu_read_unlock();
	return id;
}

static void copy_name(char *result, const struct task_struct *task)
{
	static_assert(TASK_COMM_LEN == 2 * sizeof(u64), "the smallest string buffer");
	memcpy(result, task->comm, TASK_COMM_LEN);
	result[TASK_COMM_LEN - 1] = '\0';
}

static s64 number_under_rcu(struct task_struct *task, enum tc_builtin builtin)
{
	switch (builtin) {
	case TC_BUILTIN_pid:
		return task->tgid;
	case TC_BUILTIN_tid:
		return task->pid;
	case TC_BUILTIN_ppid:
		return parent(task)->tgid;
	case TC_BUILTIN_pgrp:
		return group_id(task, PIDTYPE_PGID);
	case TC_BUILTIN_sid:
		return group_id(task, PIDTYPE_SID);
	case TC_BUILTIN_uid:
		return __kuid_val(__task_cred(task)->uid);
	case TC_BUILTIN_euid:
		return __kuid_val(__task_cred(task)->euid);
	case TC_BUILTIN_gid:
		return __kgid_val(__task_cred(task)->gid);
	case TC_BUILTIN_egid:
		return __kgid_val(__task_cred(task)->egid);
	case TC_BUILTIN_task_current:
		return (long)task;
	default:
		return 0;
	}
}

s64 task_number(struct task_struct *task, enum tc_builtin builtin)
{
	s64 number;

	rcu_read_lock();
	number = number_under_rcu(task, builtin);
	rcu_read_unlock();
	return number;
}

void task_name(const struct task_struct *task, enum tc_builtin builtin, char *result)
{
	rcu_read_lock();
	copy_name(result, builtin == TC_BUILTIN_pexecname ? parent(task) : task);
	rcu_read_unlock();
}

static struct task_struct *task_of(const struct tc_context *context)
{
	return context->task;
}

static const struct cred *cred_of_hit(void)
{
	return unlikely(interrupted()) ? interrupted()->cred : current_cred();
}

s64 tc_builtin_pid(struct tc_context *context)
{
	return task_of(context)->tgid;
}

s64 tc_builtin_tid(struct tc_context *context)
{
	return task_of(context)->pid;
}

s64 tc_builtin_ppid(struct tc_context *context)
{
	return task_number(task_of(context), TC_BUILTIN_ppid);
}

s64 tc_builtin_pgrp(struct tc_context *context)
{
	return group_id(task_of(context), PIDTYPE_PGID);
}

s64 tc_builtin_sid(struct tc_context *context)
{
	return group_id(task_of(context), PIDTYPE_SID);
}

s64 tc_builtin_uid(struct tc_context *context)
{
	return __kuid_val(cred_of_hit()->uid);
}

s64 tc_builtin_euid(struct tc_context *context)
{
	return __kuid_val(cred_of_hit()->euid);
}

s64 tc_builtin_gid(struct tc_context *context)
{
	return __kgid_val(cred_of_hit()->gid);
}

s64 tc_builtin_egid(struct tc_context *context)
{
	return __kgid_val(cred_of_hit()->egid);
}

void tc_builtin_execname(struct tc_context *context, char *result)
{
	copy_name(result, task_of(context));
}

void tc_builtin_pexecname(struct tc_context *context, char *result)
{
	task_name(task_of(context), TC_BUILTIN_pexecname, result);
}

s64 tc_builtin_task_current(struct tc_context *context)
{
	return (long)task_of(context);
}

s64 tc_builtin_pid2task(struct tc_context *context, s64 pid)
{
	struct task_struct *task;

	if (pid <= 0 || pid > PID_MAX_LIMIT)
		return 0;
	rcu_read_lock();
	task = pid_task(find_pid_ns(pid, &init_pid_ns), PIDTYPE_PID);
	rcu_read_unlock();
	return (long)task;
}

s64 tc_builtin_cpu(struct tc_context *context)
{
	return unlikely(interrupted()) ? interrupted()->cpu : raw_smp_processor_id();
}
