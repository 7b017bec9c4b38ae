// SPDX-License-Identifier: GPL-2.0-or-later
/* Keeps the copies up to date, by ftrace on five functions of the memory manager. */
#include <linux/kallsyms.h>
#include <linux/kprobes.h>
#include <linux/mm.h>

#include "kmod/arch/arch.h"
#include "kmod/base/assert.h"
#include "kmod/compat/mappings.h"
#include "kmod/hooks/assumptions.h"
#include "kmod/hooks/ftrace_filter.h"
#include "kmod/maps/process_maps.h"

static const char *const hook_names[TC_HOOK_COUNT] = {
#define X(name) #name,
	TC_HOOKS(X)
#undef X
};

static DEFINE_MUTEX(hooks_lock);
static unsigned long hook_addresses[TC_HOOK_COUNT], hook_sites[TC_HOOK_COUNT]; /* set once */
static bool is_enabled;

bool process_maps_hooks_are_enabled(void)
{
	return smp_load_acquire(&is_enabled);
}

#define ARGUMENT(type, number) ((type)regs_get_kernel_argument(regs, number))

static void dispatch(unsigned long ip, struct pt_regs *regs)
{
	struct vm_area_struct *vma;

	if (ip == hook_sites[TC_HOOK_perf_event_mmap]) {
		/* (vma), after mmap, mprotect, brk, or the making of a special mapping */
		vma = ARGUMENT(struct vm_area_struct *, 0);
		process_maps_mapped(vma, vma->vm_start, vma->vm_end, vma->vm_pgoff);
	} else if (ip == hook_sites[TC_HOOK_unmap_vmas]) {
		/* Not uprobe_munmap(), which is also called when pages are merely dropped. */
		/* For munmap and exit, but not for madvise */
		struct unmapping unmapping = unmapping_of(regs);

		process_maps_unmapped(unmapping.mm, unmapping.start, unmapping.end);
	} else if (ip == hook_sites[TC_HOOK_copy_vma]) {
		/* (&vma, new start, size, page offset), for mremap */
		vma = *ARGUMENT(struct vm_area_struct **, 0);
		process_maps_mapped(vma, ARGUMENT(u64, 1), ARGUMENT(u64, 1) + ARGUMENT(u64, 2),
				    ARGUMENT(u64, 3));
	} else if (ip == hook_sites[TC_HOOK_uprobe_dup_mmap]) {
		process_maps_forked(ARGUMENT(struct mm_struct *, 0),
				    ARGUMENT(struct mm_struct *, 1));
	} else if (ip == hook_sites[TC_HOOK_uprobe_clear_state]) {
		process_maps_forget(ARGUMENT(struct mm_struct *, 0));
	}
}

/* All five run in process context, and nothing that they call here leads back to them. */
static void hook_entered(unsigned long ip, unsigned long parent_ip, struct ftrace_ops *ops,
			 struct ftrace_regs *fregs)
{
	struct entry_view view;

	assert_in_task();
	rcu_read_lock();
	if (process_maps_hooks_are_enabled())
		dispatch(ip, entry_view_open(&view, fregs));
	rcu_read_unlock();
}

static struct ftrace_filter hooks = FTRACE_FILTER_INIT(hook_entered, sentinel_for_hooks);

/*
 * Until Linux 5.16, perf's core had no ftrace sites. The kprobe may run as an exception, but what
 * it has interrupted is a plain call in process context.
 */
static int mmap_probe_reached(struct kprobe *probe, struct pt_regs *regs)
{
	rcu_read_lock();
	if (process_maps_hooks_are_enabled())
		dispatch(hook_sites[TC_HOOK_perf_event_mmap], regs);
	rcu_read_unlock();
	return 0;
}

static struct kprobe mmap_probe;
static u32 first_traced; /* the hooks from this one on go through ftrace */
static_assert(TC_HOOK_perf_event_mmap == 0);

static int check_name(unsigned long address, const char *name, struct reason *why)
{
	char found[KSYM_SYMBOL_LEN];
	size_t length = strlen(name);

	sprint_symbol(found, address);
	if (strncmp(found, name, length) != 0 || !str_has_prefix(found + length, "+0x0/") ||
	    strchr(found, '['))
		return refuse(why, -EINVAL, "the kernel has %s where %s should be", found, name);
	return 0;
}

int process_maps_hooks_locate(const unsigned long *addresses, struct reason *why)
{
	for (u32 i = 0; i < TC_HOOK_COUNT; i++) {
		int err = addresses[i] ? check_name(addresses[i], hook_names[i], why) : 0;

		if (err)
			return err;
	}

	mutex_lock(&hooks_lock);
	for (u32 i = 0; i < TC_HOOK_COUNT; i++) {
		if (addresses[i] && !hook_addresses[i]) {
			hook_addresses[i] = addresses[i];
			hook_sites[i] = ftrace_site_of(addresses[i]);
		}
	}
	mutex_unlock(&hooks_lock);
	return 0;
}

static int check_hooks(struct reason *why)
{
	/* Otherwise none can have been inlined, since each is called only from other files. */
	if (IS_ENABLED(CONFIG_LTO))
		return refuse(why, -EOPNOTSUPP,
			      "user stacks need calls that CONFIG_LTO may have inlined");
	for (u32 i = 0; i < TC_HOOK_COUNT; i++) {
		int err = assumptions_check(hook_names[i], why);

		if (err)
			return err;
		if (!hook_addresses[i])
			return refuse(
				why, -ENODATA,
				"user stacks need %s, which is not among the kernel's symbols",
				hook_names[i]);
	}
	return 0;
}

static int add_traced(struct reason *why)
{
	int err =
		ftrace_filter_add(&hooks, hook_sites + first_traced, TC_HOOK_COUNT - first_traced);

	if (err == -EBUSY)
		return refuse(
			why, err,
			"user stacks need ftrace, which is switched off (sysctl kernel.ftrace_enabled=0)");
	if (err)
		refuse(why, err, "ftrace cannot follow mappings, which user stacks need (error %d)",
		       err);
	return err;
}

static void remove_traced(void)
{
	ftrace_filter_remove(&hooks, hook_sites + first_traced, TC_HOOK_COUNT - first_traced);
	ftrace_filter_flush(&hooks);
}

static int add_hooks(struct reason *why)
{
	int err;

	first_traced = ftrace_filter_try_site(hook_sites[TC_HOOK_perf_event_mmap]) == -EINVAL;
	err = add_traced(why);
	if (err || !first_traced)
		return err;

	mmap_probe = (struct kprobe){ .addr = (void *)hook_addresses[TC_HOOK_perf_event_mmap],
				      .pre_handler = mmap_probe_reached };
	err = register_kprobe(&mmap_probe);
	if (err) {
		remove_traced();
		refuse(why, err, "no kprobe can follow mappings, which user stacks need (error %d)",
		       err);
	}
	return err;
}

int process_maps_hooks_enable(struct reason *why)
{
	int err;

	mutex_lock(&hooks_lock);
	err = check_hooks(why) ?: add_hooks(why);
	smp_store_release(&is_enabled, !err);
	mutex_unlock(&hooks_lock);
	return err;
}

void process_maps_hooks_disable(void)
{
	mutex_lock(&hooks_lock);
	WRITE_ONCE(is_enabled, false);
	remove_traced();
	if (first_traced)
		unregister_kprobe(&mmap_probe);
	mutex_unlock(&hooks_lock);
	synchronize_rcu_expedited();
}

void process_maps_hooks_exit(void)
{
	ftrace_filter_release(&hooks);
}
