// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * A handler may have hit under any lock, so this only tries locks, and takes no reference that
 * could be the last. Releasing the mmap lock may wake a task, so an irq_work does that.
 */
#include "kmod/task/page_cache.h"

#include <linux/pagemap.h>
#include <linux/sched/clock.h>
#include <linux/uaccess.h>
#include <linux/userfaultfd_k.h>

#include "kmod/base/threaded_irq_work.h"
#include "kmod/compat/irq_work.h"
#include "kmod/compat/pages.h"
#include "kmod/compat/vmas.h"
#include "kmod/slot/hit.h"

#define MAX_LOCKS_IN_A_ROW 64
#define REST_NS (4 * NSEC_PER_MSEC)
#define MAX_LEFT_LOCKED (IS_ENABLED(CONFIG_PREEMPT_RT) ? 16 : 0)

struct lookup {
	struct irq_work unlocking;
	/* With PREEMPT_RT no interrupt may unlock, so it leaves that to a thread. */
	struct threaded_irq_work late_unlocking;
	struct mm_struct *left_locked[MAX_LEFT_LOCKED];
	const struct mm_struct *last_mm; /* only a key */
	u64 unlocked_ns;
	u32 locks_in_a_row;
	unsigned long address; /* of the piece; 0 if there is none */
	u8 piece[PAGE_CACHE_PIECE];
};

DEFINE_PER_CPU(struct mm_struct *, page_cache_mm);
static DEFINE_PER_CPU(struct lookup, lookups);

static struct mm_struct **room_to_leave_locked(struct lookup *lookup)
{
	for (int i = 0; i < MAX_LEFT_LOCKED; i++)
		if (!READ_ONCE(lookup->left_locked[i]))
			return &lookup->left_locked[i];
	return NULL;
}

static void unlock_late(struct threaded_irq_work *work)
{
	struct lookup *lookup = container_of(work, struct lookup, late_unlocking);

	for (int i = 0; i < MAX_LEFT_LOCKED; i++) {
		struct mm_struct *mm = xchg(&lookup->left_locked[i], NULL);

		if (mm) {
			mmap_read_unlock_non_owner(mm);
			mmdrop(mm);
		}
	}
}

static void unlock_mappings(struct irq_work *work)
{
	struct lookup *lookup = container_of(work, struct lookup, unlocking);
	struct mm_struct *mm = this_cpu_xchg(page_cache_mm, NULL);

	if (IS_ENABLED(CONFIG_PREEMPT_RT)) {
		mmgrab(mm);
		smp_store_release(room_to_leave_locked(lookup), mm);
		threaded_irq_work_queue(&lookup->late_unlocking);
	} else {
		mmap_read_unlock_non_owner(mm);
	}
	lookup->unlocked_ns = local_clock();
}

/*
 * The end of the irq_work's interrupt counts as the task's own time. A probe there could raise the
 * next one, and the task would never go on.
 */
static bool must_rest(struct lookup *lookup, const struct mm_struct *mm)
{
	const struct tc_context *context = raw_cpu_read(lane_owner);

	if (!context || context == LANE_HOUSEKEEPING || site_of(context)->system_call ||
	    site_of(context)->faults_in || !site_of(context)->ops->in_kernel_code)
		return false;
	if (lookup->last_mm != mm || local_clock() - lookup->unlocked_ns > REST_NS)
		lookup->locks_in_a_row = 0;
	lookup->last_mm = mm;
	if (lookup->locks_in_a_row == MAX_LOCKS_IN_A_ROW)
		return true;
	lookup->locks_in_a_row++;
	return false;
}

/* The memory outlasts the lock, since exit_mmap() waits for it. */
static bool lock_mappings(struct lookup *lookup, struct mm_struct *mm)
{
	assert_irqs_off();
	if (__this_cpu_read(page_cache_mm))
		return __this_cpu_read(page_cache_mm) == mm;
	if ((IS_ENABLED(CONFIG_PREEMPT_RT) && !room_to_leave_locked(lookup)) ||
	    must_rest(lookup, mm) || !mmap_read_trylock(mm))
		return false;
	rwsem_release(&mm->mmap_lock.dep_map, _RET_IP_);
	lookup->address = 0;
	__this_cpu_write(page_cache_mm, mm);
	irq_work_queue(&lookup->unlocking);
	return true;
}

/* An entry is empty for a moment while its page is moved, but only under the table's lock. */
static bool is_untouched(struct mm_struct *mm, unsigned long address)
{
	pgd_t *pgd = pgd_offset(mm, address);
	spinlock_t *lock;
	p4d_t *p4d;
	pud_t *pud;
	pmd_t pmd;
	bool result;

	if (pgd_none(*pgd))
		return true;
	p4d = p4d_offset(pgd, address);
	if (p4d_none(*p4d))
		return true;
	pud = pud_offset(p4d, address);
	if (!pud_present(*pud) || pud_leaf(*pud))
		return pud_none(*pud);
	pmd = READ_ONCE(*pmd_offset(pud, address));
	if (!pmd_present(pmd) || pmd_leaf(pmd))
		return pmd_none(pmd);

	/* With PREEMPT_RT, even trying takes the scheduler's locks. */
	lock = pte_lockptr(mm, &pmd);
	if (IS_ENABLED(CONFIG_PREEMPT_RT) || !spin_trylock(lock))
		return false;
	result = pte_none(ptep_get(pte_offset_kernel(&pmd, address)));
	spin_unlock(lock);
	return result;
}

/* A mapping with map_pages shows the page cache as it is. One with no anon_vma has no copies. */
static bool shows_page_cache(struct vm_area_struct *vma, unsigned long address)
{
	return vma->vm_flags & VM_READ && vma->vm_file && vma->vm_ops && vma->vm_ops->map_pages &&
	       !userfaultfd_armed(vma) &&
	       (!READ_ONCE(vma->anon_vma) || is_untouched(vma->vm_mm, address));
}

static struct page *cached_page(struct address_space *mapping, pgoff_t index)
{
	void *entry = xa_load(&mapping->i_pages, index);
	struct page *page =
		entry && !xa_is_value(entry) ? page_in_cache_entry(entry, mapping, index) : NULL;

	return page && !PageHWPoison(page) ? page : NULL;
}

/* The page may be evicted at any time, so the copy counts only if it is still there afterwards. */
static bool fetch_piece(struct lookup *lookup, struct mm_struct *mm, unsigned long address)
{
	struct vm_area_struct *vma = vma_lookup(mm, address);
	struct address_space *mapping;
	struct page *page;
	pgoff_t index;

	lookup->address = 0;
	if (!vma || !shows_page_cache(vma, address))
		return false;
	mapping = vma->vm_file->f_mapping;
	index = vma->vm_pgoff + ((address - vma->vm_start) >> PAGE_SHIFT);
	if (index >= DIV_ROUND_UP(i_size_read(mapping->host), PAGE_SIZE))
		return false;

	page = cached_page(mapping, index);
	if (!page ||
	    copy_from_kernel_nofault(lookup->piece, page_address(page) + offset_in_page(address),
				     PAGE_CACHE_PIECE))
		return false;
	smp_rmb();
	if (cached_page(mapping, index) != page)
		return false;
	lookup->address = address;
	return true;
}

/* Not in an interrupt, or a probe on what the irq_work calls could queue it again without end. */
static bool read_pieces(u8 *to, unsigned long address, size_t size, bool may_fetch)
{
	struct mm_struct *mm = current->mm;
	struct lookup *lookup;
	unsigned long flags;
	bool is_good;

	if (!in_task() || !mm || address < PAGE_SIZE || address >= TASK_SIZE_MAX)
		return false;

	local_irq_save(flags);
	lookup = this_cpu_ptr(&lookups);
	is_good = may_fetch ? lock_mappings(lookup, mm) : __this_cpu_read(page_cache_mm) == mm;
	while (is_good && size) {
		size_t offset = address % PAGE_CACHE_PIECE;
		size_t part = min_t(size_t, size, PAGE_CACHE_PIECE - offset);

		is_good = lookup->address == address - offset ||
			  (may_fetch && fetch_piece(lookup, mm, address - offset));
		if (is_good)
			memcpy(to, lookup->piece + offset, part);
		to += part;
		address += part;
		size -= part;
	}
	local_irq_restore(flags);
	return is_good;
}

bool page_cache_read(void *to, unsigned long address, size_t size)
{
	return read_pieces(to, address, size, true);
}

bool page_cache_read_last_piece(void *to, unsigned long address, size_t size)
{
	return read_pieces(to, address, size, false);
}

int page_cache_init(void)
{
	int cpu;

	for_each_possible_cpu(cpu) {
		per_cpu(lookups, cpu).unlocking = IRQ_WORK_INIT_HARD(unlock_mappings);
		threaded_irq_work_init(&per_cpu(lookups, cpu).late_unlocking, unlock_late);
	}
	return 0;
}

void page_cache_exit(void)
{
	int cpu;

	might_sleep();
	for_each_possible_cpu(cpu) {
		irq_work_sync(&per_cpu(lookups, cpu).unlocking);
		threaded_irq_work_sync(&per_cpu(lookups, cpu).late_unlocking);
	}
}
