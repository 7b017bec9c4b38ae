// SPDX-License-Identifier: GPL-2.0-or-later
#include "kmod/slot/rings.h"

#include <linux/mm.h>
#include <linux/vmalloc.h>

#include "kmod/base/quota.h"

/* The reader can write all of this, so it decides nothing but when the reader itself is served. */
static const struct tc_ring_shared *shared(const struct rings *rings, u32 lane)
{
	return &rings->shared[lane];
}

static size_t shared_bytes(const struct rings *rings)
{
	return PAGE_ALIGN(rings->lanes * sizeof(*rings->shared));
}

int rings_init(struct rings *rings, u32 lanes, u32 room, struct tc_quota *quota)
{
	int err;

	might_sleep();
	rings->lanes = lanes;
	rings->room = room;
	init_waitqueue_head(&rings->reader_wait);
	err = tc_quota_charge(quota, shared_bytes(rings) + PAGE_SIZE);
	if (err)
		return err;
	rings->shared = __vmalloc(shared_bytes(rings) + PAGE_SIZE, GFP_SLOT | __GFP_ZERO);
	if (!rings->shared)
		return -ENOMEM;
	rings->data = tc_quota_alloc(quota, lanes * sizeof(*rings->data), &err);
	return err;
}

int rings_alloc(struct rings *rings, u32 lane, u32 size)
{
	void *pages = __vmalloc(size, GFP_SLOT | __GFP_ZERO);

	might_sleep();
	if (!pages)
		return -ENOMEM;
	rings->data[lane].size = size;
	smp_store_release(&rings->data[lane].pages, pages);
	return 0;
}

void rings_release(struct rings *rings)
{
	might_sleep();
	for (u32 lane = 0; rings->data && lane < rings->lanes; lane++)
		vfree(rings->data[lane].pages);
	tc_free(rings->data);
	vfree(rings->shared);
}

/* A reader touches the spare page only if the shared words have been scribbled on. */
static void *address_at(const struct rings *rings, size_t offset)
{
	size_t data_offset = tc_ring_data_offset(rings->lanes, rings->room, 0);
	void *spare = (void *)rings->shared + shared_bytes(rings);
	const struct ring_data *data;
	void *pages;

	if (offset < data_offset)
		return offset < shared_bytes(rings) ? (void *)rings->shared + offset : spare;
	offset -= data_offset;
	data = &rings->data[offset / rings->room];
	pages = smp_load_acquire(&data->pages);
	return pages && offset % rings->room < data->size ? pages + offset % rings->room : spare;
}

static pgoff_t mapping_pages(const struct rings *rings)
{
	return tc_ring_data_offset(rings->lanes, rings->room, rings->lanes) >> PAGE_SHIFT;
}

static vm_fault_t fault(struct vm_fault *vmf)
{
	const struct rings *rings = vmf->vma->vm_private_data;

	if (vmf->pgoff >= mapping_pages(rings))
		return VM_FAULT_SIGBUS;
	vmf->page = vmalloc_to_page(address_at(rings, vmf->pgoff << PAGE_SHIFT));
	get_page(vmf->page);
	return 0;
}

int rings_mmap(struct rings *rings, struct vm_area_struct *vma)
{
	static const struct vm_operations_struct operations = { .fault = fault };

	if (!(vma->vm_flags & VM_SHARED) || vma->vm_pgoff > mapping_pages(rings) ||
	    vma_pages(vma) > mapping_pages(rings) - vma->vm_pgoff)
		return -EINVAL;
	vma->vm_ops = &operations;
	vma->vm_private_data = rings;
	return 0;
}

__poll_t rings_poll(struct rings *rings, struct file *file, poll_table *table)
{
	poll_wait(file, &rings->reader_wait, table);
	for (u32 lane = 0; lane < rings->lanes; lane++) {
		u64 head = READ_ONCE(shared(rings, lane)->head);

		if (head != READ_ONCE(shared(rings, lane)->tail) &&
		    head >= READ_ONCE(shared(rings, lane)->wake_at))
			return EPOLLIN | EPOLLRDNORM;
	}
	return 0;
}

void rings_mark(struct rings *rings)
{
	for (u32 lane = 0; lane < rings->lanes; lane++)
		rings->data[lane].mark = READ_ONCE(shared(rings, lane)->head);
}

bool rings_mark_was_read(const struct rings *rings)
{
	for (u32 lane = 0; lane < rings->lanes; lane++)
		if (READ_ONCE(shared(rings, lane)->tail) < rings->data[lane].mark)
			return false;
	return true;
}
