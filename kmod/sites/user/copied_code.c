// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * A copied breakpoint is known by the code around it. Only memory that belongs to no named file is
 * looked at, and only in a process that maps the probed file.
 */
#include "kmod/sites/user/copied_code.h"

#include <linux/bsearch.h>
#include <linux/highmem.h>
#include <linux/hugetlb_inline.h>
#include <linux/pid_namespace.h>
#include <linux/sched/mm.h>
#include <linux/sched/signal.h>
#include <linux/slab.h>
#include <linux/sort.h>
#include <asm/cacheflush.h>

#include "kmod/arch/user_branch.h"
#include "kmod/compat/pages.h"
#include "kmod/compat/tasks.h"
#include "kmod/compat/user_pages.h"
#include "kmod/compat/vmas.h"
#include "kmod/sites/user/removed.h"

#define TRAP_SIZE UPROBE_SWBP_INSN_SIZE
/* So many bytes around a trap are proof. A trampoline has fewer, but then jumps back. */
#define ENOUGH_BYTES 12
#define MARGIN (2 * BREAKPOINT_CONTEXT)
/* For one process, in bytes that are read or compared. It chooses what its memory holds. */
#define MAX_WORK (2UL << 30)

/* The four bytes on one side of a breakpoint, as they are in the file. */
struct neighbor {
	u32 bytes;
	u32 original;
};

struct search {
	struct original_code *originals;
	size_t count;
	struct neighbor *neighbors; /* two for each, sorted */

	struct mm_struct *mm; /* locked */
	pid_t pid;
	long work_left;
	u8 window[MARGIN + PAGE_SIZE + MARGIN]; /* a page, and the ends of those around it */
};

static bool is_trap(const u8 *code)
{
	const uprobe_opcode_t trap = (__force uprobe_opcode_t)UPROBE_SWBP_INSN;

	return !memcmp(code, &trap, TRAP_SIZE);
}

static bool may_hold_copy(const struct vm_area_struct *vma)
{
	const struct file *file = vma->vm_file;

	if ((vma->vm_flags & (VM_EXEC | VM_IO | VM_PFNMAP)) != VM_EXEC)
		return false;
	if (!file)
		return vma->anon_vma;
	/* A memfd, shared memory or huge pages; the process could have written them itself. */
	return !file_inode(file)->i_nlink && file->f_mode & FMODE_WRITE &&
	       !breakpoints_are_in(file_inode(file));
}

static bool is_or_was_probed(const struct inode *inode)
{
	return breakpoints_are_in(inode) || removed_breakpoints_may_be_in(inode);
}

static bool maps(struct mm_struct *mm, const struct inode *inode)
{
	VMA_ITERATOR(iterator, mm, 0);
	struct vm_area_struct *vma;

	for_each_vma(iterator, vma)
		if (vma->vm_file && (inode ? file_inode(vma->vm_file) == inode :
					     is_or_was_probed(file_inode(vma->vm_file))))
			return true;
	return false;
}

/* Within one page. Memory that was never touched stays so, and reads as zeros. */
static bool read_memory(struct mm_struct *mm, unsigned long address, u8 *to, size_t size)
{
	struct vm_area_struct *vma = vma_lookup(mm, address);
	struct page *page =
		vma && vma->vm_flags & VM_EXEC ?
			get_remote_page(mm, address & PAGE_MASK, FOLL_FORCE | FOLL_DUMP) :
			NULL;

	if (!page) {
		memset(to, 0, size);
		return false;
	}
	memcpy_from_page(to, page, offset_in_page(address), size);
	put_page(page);
	return true;
}

static bool read_window(struct search *search, unsigned long page)
{
	if (!read_memory(search->mm, page, search->window + MARGIN, PAGE_SIZE))
		return false;
	read_memory(search->mm, page - MARGIN, search->window, MARGIN);
	read_memory(search->mm, page + PAGE_SIZE, search->window + MARGIN + PAGE_SIZE, MARGIN);
	return true;
}

/* A write cannot be forced on shared or huge pages. All who share those have the same copy. */
static bool write_instruction(struct mm_struct *mm, unsigned long address, const u8 *bytes)
{
	struct vm_area_struct *vma = vma_lookup(mm, address);
	bool can_force = !(vma->vm_flags & VM_MAYSHARE) && !is_vm_hugetlb_page(vma);
	struct page *page =
		get_remote_page(mm, address & PAGE_MASK, FOLL_FORCE | (can_force ? FOLL_WRITE : 0));
	u8 *code;

	if (!page)
		return false;
	code = (u8 *)kmap_local_page(page) + offset_in_page(address);
	if (is_trap(code))
		WRITE_ONCE(*(uprobe_opcode_t *)code, *(const uprobe_opcode_t *)bytes);
	flush_icache_range((unsigned long)code, (unsigned long)code + TRAP_SIZE);
	kunmap_local(code);
	set_page_dirty_lock(page);
	put_page(page);
	return true;
}

/*
 * How many bytes are the same, going on from a breakpoint in one direction. Padding proves nothing,
 * so zeros and repetitions do not count. Nor do traps, which may be other breakpoints. *span counts
 * all.
 */
static u32 count_same(const u8 *copy, const u8 *original, int step, u32 *span)
{
	u32 same = 0;

	for (*span = 0; *span < BREAKPOINT_CONTEXT - TRAP_SIZE; *span += TRAP_SIZE) {
		copy += step;
		original += step;
		if (is_trap(copy))
			continue;
		if (memcmp(copy, original, TRAP_SIZE) != 0)
			break;
		if (memchr_inv(copy, 0, TRAP_SIZE) && memcmp(copy, copy - step, TRAP_SIZE) != 0)
			same += TRAP_SIZE;
	}
	return same;
}

static bool leads_to(struct mm_struct *mm, unsigned long address, const struct inode *inode,
		     loff_t offset)
{
	struct vm_area_struct *vma = address ? vma_lookup(mm, address) : NULL;

	return vma && vma->vm_file && file_inode(vma->vm_file) == inode &&
	       ((loff_t)vma->vm_pgoff << PAGE_SHIFT) + (address - vma->vm_start) == offset;
}

/* How sure it is that the trap at address is a copy of that breakpoint; 0 if it is not. */
static u32 likeness(struct search *search, const struct original_code *original,
		    unsigned long address)
{
	const u8 *copy = search->window + MARGIN + offset_in_page(address);
	const u8 *code = original->bytes + BREAKPOINT_CONTEXT;
	u32 span, same = count_same(copy, code, -TRAP_SIZE, &span);

	same += count_same(copy, code, TRAP_SIZE, &span);
	search->work_left -= 2 * BREAKPOINT_CONTEXT;
	/* Of two functions that are alike, the one at the same offset in its page is meant. */
	if (same >= ENOUGH_BYTES)
		return 2 * same + (offset_in_page(address) == offset_in_page(original->offset));
	for (u32 size = TRAP_SIZE; size <= TRAP_SIZE + span; size += TRAP_SIZE)
		if (leads_to(search->mm, trampoline_target(copy + size, address + size),
			     original->inode, original->offset + size))
			return U32_MAX;
	return 0;
}

struct guess {
	const struct original_code *original;
	u32 likeness;
};

static void consider(struct search *search, struct guess *best, size_t index, unsigned long address)
{
	const struct original_code *original = &search->originals[index];
	u32 score = likeness(search, original, address);

	if (score > best->likeness && maps(search->mm, original->inode))
		*best = (struct guess){ original, score };
}

static bool repair(struct search *search, struct guess guess, unsigned long address)
{
	const u8 *code = guess.original ? guess.original->bytes + BREAKPOINT_CONTEXT : NULL;

	if (!code || is_trap(code) || !write_instruction(search->mm, address, code))
		return false;
	memcpy(search->window + MARGIN + offset_in_page(address), code, TRAP_SIZE);
	breakpoints_warn_of_copy(guess.original, search->pid);
	return true;
}

static u32 word_at(const u8 *bytes)
{
	u32 word;

	memcpy(&word, bytes, sizeof(word));
	return word;
}

static void consider_neighbors(struct search *search, struct guess *best, const u8 *side,
			       unsigned long address)
{
	size_t low = 0, high = 2 * search->count;
	u32 bytes = word_at(side);

	if (is_trap(side) && is_trap(side + sizeof(bytes) - TRAP_SIZE))
		return;
	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (search->neighbors[middle].bytes < bytes)
			low = middle + 1;
		else
			high = middle;
	}
	for (; low < 2 * search->count && search->neighbors[low].bytes == bytes; low++)
		consider(search, best, search->neighbors[low].original, address);
}

/* Backwards, so that the breakpoints after each have been taken out already. */
static void repair_page(struct search *search, unsigned long page)
{
	lockdep_assert_held(&search->mm->mmap_lock);
	search->work_left -= PAGE_SIZE;
	if (!read_window(search, page))
		return;
	for (int at = PAGE_SIZE - TRAP_SIZE; at >= 0 && search->work_left > 0; at -= TRAP_SIZE) {
		const u8 *code = search->window + MARGIN + at;
		struct guess best = {};

		if (!is_trap(code))
			continue;
		consider_neighbors(search, &best, code + TRAP_SIZE, page + at);
		consider_neighbors(search, &best, code - sizeof(u32), page + at);
		repair(search, best, page + at);
		cond_resched();
	}
}

static int compare_neighbors(const void *first, const void *second)
{
	const struct neighbor *a = first, *b = second;

	return (a->bytes > b->bytes) - (a->bytes < b->bytes);
}

static bool load_originals(struct search *search)
{
	if (!search->originals)
		search->originals = breakpoints_list_originals(&search->count);
	return search->originals;
}

static bool load_neighbors(struct search *search)
{
	if (search->neighbors || !load_originals(search))
		return search->neighbors;
	search->neighbors = kvmalloc_array(2 * search->count, sizeof(struct neighbor), GFP_KERNEL);
	if (!search->neighbors)
		return false;
	for (size_t i = 0; i < search->count; i++) {
		const u8 *code = search->originals[i].bytes + BREAKPOINT_CONTEXT;

		search->neighbors[2 * i] = (struct neighbor){ word_at(code + TRAP_SIZE), i };
		search->neighbors[2 * i + 1] = (struct neighbor){ word_at(code - sizeof(u32)), i };
	}
	sort(search->neighbors, 2 * search->count, sizeof(struct neighbor), compare_neighbors,
	     NULL);
	return true;
}

/* Where the mapping that may hold copies ends that comes last below `below`; or 0. */
static unsigned long last_copy_end(struct mm_struct *mm, unsigned long below, unsigned long *start)
{
	VMA_ITERATOR(iterator, mm, 0);
	struct vm_area_struct *vma;
	unsigned long end = 0;

	for_each_vma_range(iterator, vma, below)
	{
		if (may_hold_copy(vma)) {
			*start = vma->vm_start;
			end = min(vma->vm_end, below);
		}
	}
	return end;
}

/* The process is not kept from changing its mappings for long. */
static void repair_process(struct search *search)
{
	unsigned long start, end = TASK_SIZE_MAX;

	search->work_left = MAX_WORK;
	while (end && search->work_left > 0 && !mmap_read_lock_killable(search->mm)) {
		end = last_copy_end(search->mm, end, &start);
		search->work_left -= search->mm->map_count * 64;
		if (end && !(maps(search->mm, NULL) && load_neighbors(search)))
			end = 0;
		while (end && end > start && search->work_left > 0) {
			end -= PAGE_SIZE;
			repair_page(search, end);
			cond_resched();
			if (mmap_lock_is_contended(search->mm))
				break;
		}
		mmap_read_unlock(search->mm);
	}
}

static void free_search(struct search *search)
{
	kvfree(search->originals);
	kvfree(search->neighbors);
	kvfree(search);
}

static bool repair_trap(struct search *search, unsigned long address)
{
	struct vm_area_struct *vma = vma_lookup(search->mm, address);
	struct guess best = {};

	lockdep_assert_held(&search->mm->mmap_lock);
	if (!vma || address % TRAP_SIZE || !may_hold_copy(vma) || !maps(search->mm, NULL) ||
	    !read_window(search, address & PAGE_MASK) || !load_originals(search))
		return false;
	for (size_t i = 0; i < search->count; i++) {
		consider(search, &best, i, address);
		cond_resched();
	}
	/* Another thread may have been here first. */
	if (!is_trap(search->window + MARGIN + offset_in_page(address)))
		return best.original &&
		       !memcmp(search->window + MARGIN + offset_in_page(address),
			       best.original->bytes + BREAKPOINT_CONTEXT, TRAP_SIZE);
	return repair(search, best, address);
}

bool user_copies_repair_trap(unsigned long address)
{
	struct search *search = kvzalloc(sizeof(*search), GFP_KERNEL);
	bool is_repaired = false;

	might_sleep();
	if (!search)
		return false;
	search->mm = current->mm;
	search->pid = current->tgid;
	if (!mmap_read_lock_killable(search->mm)) {
		is_repaired = repair_trap(search, address);
		mmap_read_unlock(search->mm);
	}
	/* If all of its code has moved, the kernel now forgets that the process has had uprobes. */
	if (is_repaired)
		repair_process(search);
	free_search(search);
	return is_repaired;
}

/* Of the process with the lowest id from *id on that has had breakpoints, with a reference. */
static struct mm_struct *next_probed_mm(pid_t *id)
{
	for (;; cond_resched()) {
		struct task_struct *leader, *thread;
		struct mm_struct *mm = NULL;
		struct pid *pid;

		rcu_read_lock();
		pid = find_ge_pid(*id + 1, &init_pid_ns);
		*id = pid_nr(pid);
		leader = pid_task(pid, PIDTYPE_TGID);
		if (leader)
			for_each_thread(leader, thread)
				if ((mm = get_task_mm(thread)))
					break;
		rcu_read_unlock();

		if (!pid || (mm && mm_has_had_uprobes(mm)))
			return mm;
		if (mm)
			mmput(mm);
	}
}

void user_copies_repair_all(void)
{
	struct search *search = kvzalloc(sizeof(*search), GFP_KERNEL);

	might_sleep();
	if (!search)
		return;
	while ((search->mm = next_probed_mm(&search->pid))) {
		repair_process(search);
		mmput(search->mm);
	}
	free_search(search);
}
