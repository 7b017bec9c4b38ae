// SPDX-License-Identifier: GPL-2.0-or-later
/* A slot's globals and stacks, copied to a file in memory in the caller's own time. */
#include "kmod/control/dump.h"

#include <linux/file.h>
#include <linux/sched/signal.h>
#include <linux/uaccess.h>

#include "kmod/compat/files.h"
#include "kmod/lifecycle/table.h"
#include "kmod/slot/hit.h"
#include "kmod/unwind/stacks.h"
#include "runtime/exec/host.h"
#include "runtime/globals/dump.h"

struct dump {
	struct tc_dump state;
	struct file *file;
	loff_t position;
	int err; /* the first */
};

static void write_bytes(struct dump *dump, const void *data, size_t size)
{
	ssize_t written;

	if (dump->err)
		return;
	written = kernel_write(dump->file, data, size, &dump->position);
	if (fatal_signal_pending(current))
		dump->err = -EINTR;
	else if (written != size)
		dump->err = written < 0 ? written : -ENOSPC;
	cond_resched();
}

static int flush(struct tc_dump *state)
{
	struct dump *dump = container_of(state, struct dump, state);

	write_bytes(dump, state->buffer, state->size);
	return dump->err;
}

static void write_globals(struct dump *dump, struct tc_context *context)
{
	tc_host_preempt_disable(context);
	dump->err = tc_dump(context, &dump->state);
	tc_host_preempt_enable(context);
}

/* A stack that an entry named a moment ago may have lost its references since, so all are kept. */
static void write_stack(struct tc_stack *stack, void *arg)
{
	struct dump *dump = arg;
	struct tc_dump_stack *record = (struct tc_dump_stack *)dump->state.buffer;
	u32 size = tc_stack_data_size(stack);

	record->header = (struct tc_dump_record){
		.size = offsetof(struct tc_dump_stack, data) + size,
		.type = TC_DUMP_STACK,
	};
	record->id = (unsigned long)stack;
	tc_stack_copy(stack, &record->data);
	write_bytes(dump, record, record->header.size);
}

/* Gives up the report lane. */
static void write_all(struct dump *dump, struct slot *slot, bool with_stacks)
{
	/* This keeps out the work item of the stacks and the control lane. */
	dump->err = mutex_lock_killable(&stacks_of(slot)->lock);
	if (dump->err) {
		report_lane_give(slot);
		return;
	}
	in_flight_settle(slot);
	write_globals(dump, slot->report.context);
	report_lane_give(slot);
	if (with_stacks && stacks_of(slot)->max_depth)
		tc_stack_store_for_each(&stacks_of(slot)->store, write_stack, dump);
	mutex_unlock(&stacks_of(slot)->lock);
}

static struct file *dump_slot(struct dump *dump, struct slot *slot, bool with_stacks)
{
	struct file *reader;

	dump->file = file_in_memory("globals");
	if (IS_ERR(dump->file))
		return dump->file;

	dump->err = report_lane_take(slot);
	if (!dump->err)
		write_all(dump, slot, with_stacks);
	reader = dump->err ? ERR_PTR(dump->err) : file_reopen_read_only(dump->file);
	fput(dump->file);
	return reader;
}

struct file *dump_open(const struct tc_dump_request __user *argument)
{
	struct dump dump = { .state.flush = flush };
	struct file *file;
	struct slot *slot;
	u32 slot_id, flags;

	might_sleep();
	if (get_user(slot_id, &argument->slot) || get_user(flags, &argument->flags) ||
	    copy_from_user(&dump.state.wanted, &argument->globals, sizeof(dump.state.wanted)))
		return ERR_PTR(-EFAULT);
	if (flags & ~TC_DUMP_WITH_STACKS)
		return ERR_PTR(-EINVAL);
	slot = slot_find(slot_id, false);
	if (!slot)
		return ERR_PTR(-ENOENT);

	dump.state.buffer = tc_alloc(tc_dump_buffer_size(slot->program));
	file = dump.state.buffer ? dump_slot(&dump, slot, flags) : ERR_PTR(-ENOMEM);
	tc_free(dump.state.buffer);
	slot_put(slot);
	return file;
}
