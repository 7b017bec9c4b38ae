// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Follows modules as they come and go, and blocks the loading of a traced one until its probes and
 * tables are loaded.
 */
#include <linux/compat.h>
#include <linux/file.h>
#include <linux/sched/task_stack.h>
#include <asm/syscall.h>
#include <asm/unistd.h>

#include "kmod/base/events.h"
#include "kmod/maps/kernel_code.h"

/* How long the loading of a module waits for the daemon. */
#define HOLD_TIME (10 * HZ)

/* The descriptor may have been swapped since, so the daemon compares build-ids. */
static struct file *get_file_being_loaded(void)
{
	struct pt_regs *regs = task_pt_regs(current);
	unsigned long arguments[6];
	struct file *file;

	if (in_compat_syscall() || syscall_get_nr(current, regs) != __NR_finit_module)
		return NULL;
	syscall_get_arguments(current, regs, arguments);
	file = fget(arguments[0]);
	if (file && !S_ISREG(file_inode(file)->i_mode)) {
		fput(file);
		return NULL;
	}
	return file;
}

static void hold(struct kernel_code *code)
{
	struct file *file = get_file_being_loaded();

	mutex_lock(&kernel_code_lock);
	code->file = file;
	mutex_unlock(&kernel_code_lock);

	mapped_object_set_flags(&code->mapped, TC_MAPPED_OBJECT_HELD, 0);
	wait_for_completion_killable_timeout(&code->released, HOLD_TIME);
	mapped_object_set_flags(&code->mapped, 0, TC_MAPPED_OBJECT_HELD);

	mutex_lock(&kernel_code_lock);
	code->file = NULL;
	mutex_unlock(&kernel_code_lock);
	if (file)
		fput(file);
}

/* Runs after kprobes, tracepoints and jump labels have seen the module, so sites can be armed. */
static int module_coming(struct notifier_block *block, unsigned long state, void *module)
{
	struct kernel_code *code;

	if (state != MODULE_STATE_COMING)
		return NOTIFY_DONE;

	mutex_lock(&kernel_code_lock);
	code = kernel_code_add_module(module, true);
	mutex_unlock(&kernel_code_lock);
	if (!code)
		return NOTIFY_DONE;

	/* Only this task can make the module go, so the mapped object stays. */
	if (events_are_watched() && kernel_code_notify(KERNEL_CODE_LOADING, code) == NOTIFY_STOP)
		hold(code);
	else
		mapped_object_announce(&code->mapped);
	return NOTIFY_OK;
}

static void add_live_module(struct module *module)
{
	struct kernel_code *code = kernel_code_add_module(module, false);

	if (code)
		mapped_object_announce(&code->mapped);
}

/* Runs before they clean up, while our probes can still be removed in the usual way. */
static int module_shrinking(struct notifier_block *block, unsigned long state, void *module)
{
	struct kernel_code *code;

	if (state != MODULE_STATE_LIVE && state != MODULE_STATE_GOING)
		return NOTIFY_DONE;

	mutex_lock(&kernel_code_lock);
	code = kernel_code_of_module(module);
	if (code && state == MODULE_STATE_GOING)
		kernel_code_drop_module(code);
	else if (code)
		kernel_code_drop_init(code);
	else if (state == MODULE_STATE_LIVE)
		add_live_module(module); /* it came before we did */
	mutex_unlock(&kernel_code_lock);
	return NOTIFY_OK;
}

static struct notifier_block coming_notifier = { .notifier_call = module_coming, .priority = -10 };
static struct notifier_block shrinking_notifier = { .notifier_call = module_shrinking,
						    .priority = 10 };

/* The list of modules is not exported, but their kobjects share a set with ours. */
static struct module *get_unknown_live_module(void)
{
	struct kset *set = THIS_MODULE->mkobj.kobj.kset;
	struct module *found = NULL;
	struct kobject *kobject;

	spin_lock(&set->list_lock);
	list_for_each_entry(kobject, &set->list, entry) {
		struct module *module = container_of(kobject, struct module_kobject, kobj)->mod;

		if (module && module->state == MODULE_STATE_LIVE &&
		    !kernel_code_of_module(module) && try_module_get(module)) {
			found = module;
			break;
		}
	}
	spin_unlock(&set->list_lock);
	return found;
}

static int add_loaded_modules(void)
{
	struct module *module;
	int err = 0;

	while (!err && (module = get_unknown_live_module())) {
		err = kernel_code_add_module(module, false) ? 0 : -ENOMEM;
		module_put(module);
	}
	return err;
}

int module_watch_start(void)
{
	int err;

	register_module_notifier(&shrinking_notifier);
	register_module_notifier(&coming_notifier);
	mutex_lock(&kernel_code_lock);
	err = add_loaded_modules();
	mutex_unlock(&kernel_code_lock);
	if (err)
		module_watch_stop();
	return err;
}

void module_watch_stop(void)
{
	unregister_module_notifier(&coming_notifier);
	unregister_module_notifier(&shrinking_notifier);
}
