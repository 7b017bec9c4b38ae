// SPDX-License-Identifier: GPL-2.0-or-later
/* Keeps the copies up to date, by ftrace on five functions of the memory manager. */
#include <linux/kallsyms.h>
#include <linux/mm.h>

#include "kmod/arch/arch.h"
#include "kmod/base/assert.h"
#include "kmod/compat/mappings.h"
#include "kmod/hooks/ftrace_filter.h"
#include "kmod/maps/process_maps.h"

static const char *const hook_names[TC_HOOK_COUNT] = {
#define X(name) #name,
	TC_HOOKS(X)
#undef X
};

static DEFINE_MUTEX(hooks_lock);
static unsigned long hook_sites[TC_HOOK_COUNT]; /* set once */
static bool is_enabled;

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
	if (smp_load_acquire(&is_enabled))
		dispatch(ip, entry_view_open(&view, fregs));
	rcu_read_unlock();
}

static struct ftrace_filter hooks = FTRACE_FILTER_INIT(hook_entered, sentinel_for_hooks);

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
		int err = check_name(addresses[i], hook_names[i], why);

		if (err)
			return err;
	}

	mutex_lock(&hooks_lock);
	for (u32 i = 0; i < TC_HOOK_COUNT; i++)
		if (!hook_sites[i])
			hook_sites[i] = ftrace_site_of(addresses[i]);
	mutex_unlock(&hooks_lock);
	return 0;
}

int process_maps_hooks_enable(struct reason *why)
{
	int err;

	mutex_lock(&hooks_lock);
	if (!hook_sites[0]) {
		err = refuse(why, -ENODATA,
			     "user stacks need the kernel's symbols, which were not sent");
	} else {
		err = ftrace_filter_add(&hooks, hook_sites, TC_HOOK_COUNT);
		if (err == -EBUSY)
			refuse(why, err,
			       "user stacks need ftrace, which is switched off (sysctl kernel.ftrace_enabled=0)");
		else if (err)
			refuse(why, err,
			       "ftrace cannot follow mappings, which user stacks need (error %d)",
			       err);
	}
	smp_store_release(&is_enabled, !err);
	mutex_unlock(&hooks_lock);
	return err;
}

void process_maps_hooks_disable(void)
{
	mutex_lock(&hooks_lock);
	WRITE_ONCE(is_enabled, false);
	ftrace_filter_remove(&hooks, hook_sites, TC_HOOK_COUNT);
	ftrace_filter_flush(&hooks);
	mutex_unlock(&hooks_lock);
	synchronize_rcu_expedited();
}

void process_maps_hooks_exit(void)
{
	ftrace_filter_release(&hooks);
}
