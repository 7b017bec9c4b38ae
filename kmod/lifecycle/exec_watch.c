// SPDX-License-Identifier: GPL-2.0-or-later
#include "kmod/lifecycle/exec_watch.h"

#include <linux/binfmts.h>
#include <linux/file.h>
#include <linux/fs_struct.h>
#include <linux/mm.h>
#include <linux/pid_namespace.h>
#include <linux/sched/mm.h>
#include <linux/siphash.h>
#include <linux/slab.h>

#include "kmod/base/atomic_alloc.h"
#include "kmod/base/events.h"
#include "kmod/compat/files.h"
#include "kmod/compat/task_work.h"
#include "kmod/hooks/tracepoint.h"
#include "kmod/sites/user/program.h"
#include "kmod/slot/slot.h"
#include "kmod/task/target_set.h"

#define MAX_HOLD (15 * HZ) /* less than the freezer waits for a task */
#define MAX_HELD 1024
#define MAX_PATHS_SIZE (1U << 20)
#define MAX_ENVIRONMENT (1U << 20)
#define REMEMBERED_VIEWS 64

/*
 * A view is a hash of all in which a process differs from what has been probed, and 0 if there is
 * nothing. The daemon examines one process of each view.
 */
struct exec_watch {
	struct slot *slot;
	struct blob paths;
	u64 target_root, target_environment; /* hashes */
	struct list_head node;		     /* while it is started */
	atomic_t late_count;
	wait_queue_head_t wait;

	spinlock_t lock;
	struct list_head held;
	u32 held_count;
	bool is_started;
	u64 examined[REMEMBERED_VIEWS];
	u32 examined_count;
};

struct held_process {
	struct list_head node;
	struct pid *process; /* NULL if it had been reaped */
	pid_t id;
	u64 view;
};

struct exec_work {
	struct callback_head head;
	struct exec_watch *watch; /* with a reference to its slot */
};

static DEFINE_MUTEX(watches_lock);
static LIST_HEAD(watches); /* readers use RCU */
static bool was_used;

static u64 mix(u64 hash, u64 value)
{
	static const siphash_key_t key;

	return siphash_2u64(hash, value, &key) ?: 1;
}

/* False if the task has exited. */
static bool get_folders(struct task_struct *task, struct path *root, u64 *working_folder)
{
	bool has_root;

	task_lock(task);
	has_root = task->fs;
	if (has_root) {
		get_fs_root(task->fs, root);
		*working_folder = (unsigned long)READ_ONCE(task->fs->pwd.dentry);
	}
	task_unlock(task);
	return has_root;
}

static u64 hash_root(const struct path *root)
{
	const struct inode *inode = d_inode(root->dentry);

	return mix(mix((unsigned long)root->mnt, inode->i_sb->s_dev),
		   mix(inode->i_ino, inode->i_generation));
}

static u64 hash_setting(u64 hash, const char *setting, u64 working_folder)
{
	for (const char *at = setting; *at; at++) {
		hash = mix(hash, *at);
		if ((*at == '=' || *at == ':') && at[1] != '/')
			hash = mix(hash, working_folder);
	}
	return hash;
}

/* Of the variables by which the dynamic linker chooses libraries. */
static u64 hash_environment(struct task_struct *task, u64 working_folder)
{
	struct mm_struct *mm = get_task_mm(task);
	unsigned long start, size;
	u64 hash = 0;
	char *text;

	if (!mm)
		return 0;
	start = READ_ONCE(mm->env_start);
	size = min_t(unsigned long, READ_ONCE(mm->env_end) - start, MAX_ENVIRONMENT);
	mmput(mm);

	text = kvmalloc(size + 1, GFP_SLOT);
	if (!text)
		return U64_MAX;
	size = access_process_vm(task, start, text, size, FOLL_ANON);
	text[size] = '\0';
	for (const char *at = text; at < text + size; at += strlen(at) + 1)
		if (str_has_prefix(at, "LD_LIBRARY_PATH=") || str_has_prefix(at, "LD_PRELOAD="))
			hash = hash_setting(hash, at, working_folder);
	kvfree(text);
	return hash;
}

static u64 hash_unprobed_files(const struct exec_watch *watch, const struct path *root)
{
	const char *path = watch->paths.data, *end = path + watch->paths.size;
	u64 hash = 0;

	for (; path < end; path += strlen(path) + 1) {
		struct file *file = file_open_root(root, path, O_PATH, 0);

		if (IS_ERR(file))
			continue;
		if (S_ISREG(file_inode(file)->i_mode) && !slot_has_sites_in(watch->slot, file))
			hash = mix(mix(hash, real_identity(file)), i_size_read(file_inode(file)));
		fput(file);
	}
	return hash;
}

/* Only the libraries of a program that the script names are looked for by name. */
static bool runs_named_program(const struct slot *slot, struct task_struct *task)
{
	const struct inode *inode;
	bool is_named;

	task_lock(task);
	rcu_read_lock();
	inode = executable_of(task);
	is_named = inode && program_sites_match(slot, inode);
	rcu_read_unlock();
	task_unlock(task);
	return is_named;
}

static u64 view_of(const struct exec_watch *watch, struct task_struct *task)
{
	u64 view, working_folder, environment;
	struct path root;

	if (!get_folders(task, &root, &working_folder))
		return 0;
	view = hash_unprobed_files(watch, &root);
	if (runs_named_program(watch->slot, task)) {
		environment = hash_environment(task, working_folder);
		if (environment != watch->target_environment)
			view = mix(view, environment);
		if (hash_root(&root) != watch->target_root)
			view = mix(view, hash_root(&root));
	}
	path_put(&root);
	return view;
}

static bool was_examined(const struct exec_watch *watch, u64 view)
{
	lockdep_assert_held(&watch->lock);
	for (u32 i = 0; i < REMEMBERED_VIEWS; i++)
		if (watch->examined[i] == view)
			return true;
	return false;
}

static void let_go(struct exec_watch *watch, struct held_process *held)
{
	lockdep_assert_held(&watch->lock);
	list_del(&held->node);
	watch->held_count--;
	put_pid(held->process);
	kfree(held);
}

static struct held_process *find_held(struct exec_watch *watch, pid_t id)
{
	struct held_process *held;

	lockdep_assert_held(&watch->lock);
	list_for_each_entry(held, &watch->held, node)
		if (held->id == id)
			return held;
	return NULL;
}

static void count_late(struct exec_watch *watch)
{
	atomic_inc(&watch->late_count);
	/* Otherwise the daemon sees the count with the slot's next event. */
	if (may_spin_lock())
		event_post(TC_EVENT_SLOT, watch->slot->id);
}

/* Returns true if the daemon has been asked to examine the process. */
static bool submit(struct exec_watch *watch, struct task_struct *task, u64 view)
{
	struct held_process *held = kmalloc(sizeof(*held), GFP_KERNEL);
	bool is_new, is_submitted;

	spin_lock(&watch->lock);
	is_new = watch->is_started && !was_examined(watch, view);
	is_submitted = is_new && held && watch->held_count < MAX_HELD;
	if (is_submitted) {
		held->process = get_task_pid(task, PIDTYPE_PID);
		held->id = task->tgid;
		held->view = view;
		list_add_tail(&held->node, &watch->held);
		watch->held_count++;
	}
	spin_unlock(&watch->lock);

	if (is_submitted) {
		event_post(TC_EVENT_SLOT, watch->slot->id);
		return true;
	}
	kfree(held);
	if (is_new)
		count_late(watch);
	return false;
}

static bool is_current_held(struct exec_watch *watch)
{
	bool is_held;

	spin_lock(&watch->lock);
	is_held = find_held(watch, current->tgid);
	spin_unlock(&watch->lock);
	return is_held;
}

static void before_first_instruction(struct callback_head *head)
{
	struct exec_work *work = container_of(head, struct exec_work, head);
	struct exec_watch *watch = work->watch;
	u64 view = view_of(watch, current);

	kfree(work);
	if (view && submit(watch, current, view) &&
	    (!events_are_watched() ||
	     !wait_event_killable_timeout(watch->wait, !is_current_held(watch), MAX_HOLD)))
		count_late(watch);
	slot_put(watch->slot);
}

static void program_executed(void *unused, struct task_struct *task, pid_t old_id,
			     struct linux_binprm *binprm)
{
	struct exec_watch *watch;

	rcu_read_lock();
	list_for_each_entry_rcu(watch, &watches, node) {
		struct exec_work *work;

		if (!target_set_has(watch->slot->target_set, current->tgid))
			continue;
		work = atomic_alloc(sizeof(*work));
		if (!work) {
			count_late(watch);
			continue;
		}
		kref_get(&watch->slot->kref);
		work->watch = watch;
		init_task_work(&work->head, before_first_instruction);
		current_task_work_add(&work->head);
	}
	rcu_read_unlock();
}

static struct tracepoint_hook hook = { .name = "sched_process_exec", .callback = program_executed };

int exec_watch_create(struct slot *slot, struct blob *paths, struct reason *why)
{
	struct exec_watch *watch;
	int err;

	might_sleep();
	if (!paths->size || paths->size > MAX_PATHS_SIZE ||
	    ((const char *)paths->data)[paths->size - 1])
		return refuse(why, -EINVAL, "the paths take up to %u KiB, and each ends with a NUL",
			      MAX_PATHS_SIZE >> 10);
	watch = kzalloc(sizeof(*watch), GFP_KERNEL);
	if (!watch)
		return -ENOMEM;
	watch->slot = slot;
	init_waitqueue_head(&watch->wait);
	spin_lock_init(&watch->lock);
	INIT_LIST_HEAD(&watch->held);

	mutex_lock(&slot->sites_lock);
	if (slot->exec_watch || !slot->config.target_pid ||
	    slot_is_requested(slot, REQUEST_PREPARE))
		err = refuse(why, -EBUSY, "paths are watched for a target, from before PREPARE");
	else
		err = target_set_need(slot, why) ?:
			      slot_charge_memory(slot, sizeof(*watch) + paths->size, why);
	if (!err) {
		swap(watch->paths, *paths);
		smp_store_release(&slot->exec_watch, watch);
	}
	mutex_unlock(&slot->sites_lock);
	if (err)
		kfree(watch);
	return err;
}

static struct task_struct *get_task(pid_t id)
{
	struct task_struct *task;

	rcu_read_lock();
	task = get_pid_task(find_pid_ns(id, &init_pid_ns), PIDTYPE_PID);
	rcu_read_unlock();
	return task;
}

/* What a process has mapped need not be what it would find now, so the two never count as one. */
static u64 view_of_running(const struct exec_watch *watch, struct task_struct *task)
{
	u64 view = view_of(watch, task);

	return view ? mix(view, 0) : 0;
}

/* The script was translated for the target. */
static void note_target(struct exec_watch *watch)
{
	struct task_struct *target = get_task(watch->slot->config.target_pid);
	u64 working_folder;
	struct path root;

	if (!target)
		return;
	if (get_folders(target, &root, &working_folder)) {
		watch->target_root = hash_root(&root);
		watch->target_environment = hash_environment(target, working_folder);
		path_put(&root);
		watch->examined[watch->examined_count++] = view_of_running(watch, target);
	}
	put_task_struct(target);
}

static void examine_existing(struct exec_watch *watch)
{
	const struct slot *slot = watch->slot;

	for (pid_t id = 0;
	     !READ_ONCE(slot->stop_cause) && (id = target_set_next(slot->target_set, id));) {
		struct task_struct *task = get_task(id);
		u64 view;

		if (!task)
			continue;
		view = view_of_running(watch, task);
		if (view)
			submit(watch, task, view);
		put_task_struct(task);
		cond_resched();
	}
}

int exec_watch_start(struct slot *slot, struct reason *why)
{
	struct exec_watch *watch = smp_load_acquire(&slot->exec_watch);
	int err = watch ? tracepoint_hook_get(&hook, why) : 0;

	might_sleep();
	if (!watch || err)
		return err;
	note_target(watch);
	watch->is_started = true;

	mutex_lock(&watches_lock);
	list_add_rcu(&watch->node, &watches);
	was_used = true;
	mutex_unlock(&watches_lock);
	examine_existing(watch);
	return 0;
}

void exec_watch_stop(struct slot *slot)
{
	struct exec_watch *watch = smp_load_acquire(&slot->exec_watch);
	struct held_process *held, *next;

	might_sleep();
	if (!watch || !watch->is_started)
		return;
	mutex_lock(&watches_lock);
	list_del_rcu(&watch->node);
	mutex_unlock(&watches_lock);
	tracepoint_hook_put(&hook);

	spin_lock(&watch->lock);
	watch->is_started = false;
	list_for_each_entry_safe(held, next, &watch->held, node)
		let_go(watch, held);
	spin_unlock(&watch->lock);
	wake_up_all(&watch->wait);
	synchronize_rcu_expedited();
}

static bool is_alive(struct pid *process)
{
	const struct task_struct *task;
	bool alive;

	rcu_read_lock();
	task = pid_task(process, PIDTYPE_PID);
	alive = task && !(READ_ONCE(task->flags) & PF_EXITING);
	rcu_read_unlock();
	return alive;
}

static void note_examined(struct exec_watch *watch, u64 view)
{
	struct held_process *held, *next;

	lockdep_assert_held(&watch->lock);
	watch->examined[watch->examined_count++ % REMEMBERED_VIEWS] = view;
	list_for_each_entry_safe(held, next, &watch->held, node)
		if (held->view == view)
			let_go(watch, held);
}

void exec_watch_release_process(struct slot *slot, pid_t id)
{
	struct exec_watch *watch = smp_load_acquire(&slot->exec_watch);
	struct held_process *held;

	if (!watch)
		return;
	spin_lock(&watch->lock);
	held = find_held(watch, id);
	/* One that has gone may not have shown the daemon anything. */
	if (held && is_alive(held->process))
		note_examined(watch, held->view);
	else if (held)
		let_go(watch, held);
	spin_unlock(&watch->lock);
	wake_up_all(&watch->wait);
}

void exec_watch_describe(struct slot *slot, struct tc_slot_info *info)
{
	struct exec_watch *watch = smp_load_acquire(&slot->exec_watch);
	const struct held_process *first;

	if (!watch)
		return;
	spin_lock(&watch->lock);
	first = list_first_entry_or_null(&watch->held, struct held_process, node);
	info->held_pid = first ? first->id : 0;
	spin_unlock(&watch->lock);
	info->late_processes = atomic_read(&watch->late_count);
}

void exec_watch_free(struct slot *slot)
{
	if (slot->exec_watch)
		kvfree(slot->exec_watch->paths.data);
	kfree(slot->exec_watch);
}

/* A process may have put the last slot, and not yet have left our code. */
void exec_watches_exit(void)
{
	if (was_used)
		synchronize_rcu_tasks();
}
