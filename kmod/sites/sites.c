// SPDX-License-Identifier: GPL-2.0-or-later
#include "kmod/sites/sites.h"

#include "kmod/maps/kernel_code.h"
#include "kmod/sites/kinds.h"
#include "kmod/sites/safety.h"
#include "kmod/sites/spec.h"
#include "kmod/slot/hit.h"
#include "runtime/exec/output.h"

/* The kinds that a batch has touched, each of which has its say at the end. */
struct touched {
	const struct site_kind *kinds[TC_SITE_KIND_COUNT];
};

static void assert_site_locked(const struct site *site)
{
	lockdep_assert_held(site->ops->in_kernel_code ? &kernel_code_lock :
							&site->slot->sites_lock);
}

static int arm_one(struct site *site, struct touched *touched, struct reason *why)
{
	const struct site_kind *kind = site->ops;
	int err;

	assert_site_locked(site);
	if (site->is_armed || site->has_vanished || site->is_unchecked || !kind->arm ||
	    (site->slot->sites_are_paused && !kind->always_armed))
		return 0;
	touched->kinds[site->kind] = kind;
	err = kind->arm(site, why);
	site->is_armed = !err;
	return err;
}

static int finish_arming(const struct touched *touched, struct reason *why)
{
	int err = 0;

	for (u32 i = 0; !err && i < TC_SITE_KIND_COUNT; i++)
		if (touched->kinds[i] && touched->kinds[i]->finish_arming)
			err = touched->kinds[i]->finish_arming(why);
	return err;
}

static void count_missed(struct site *site)
{
	assert_site_locked(site);
	if (site->ops->take_missed)
		hit_count_losses(site, TC_LOSS_REENTRY, site->ops->take_missed(site));
}

static void disarm_one(struct site *site, struct touched *touched)
{
	assert_site_locked(site);
	if (!site->is_armed)
		return;
	count_missed(site);
	site->is_armed = false;
	touched->kinds[site->kind] = site->ops;
	site->ops->disarm(site);
}

static void finish_disarming(const struct touched *touched)
{
	for (u32 i = 0; i < TC_SITE_KIND_COUNT; i++)
		if (touched->kinds[i] && touched->kinds[i]->finish_disarming)
			touched->kinds[i]->finish_disarming();
}

static void disarm_part(struct list_head *batch, bool in_kernel_code)
{
	struct touched touched = {};
	struct site *site;

	list_for_each_entry(site, batch, batch_node) {
		if (site->ops->in_kernel_code == in_kernel_code)
			disarm_one(site, &touched);
		cond_resched();
	}
	finish_disarming(&touched);
}

/* Arms all of that part of the batch, or none. */
static int arm_part(struct list_head *batch, bool in_kernel_code, struct reason *why)
{
	struct touched touched = {};
	struct site *site;
	int err = 0;

	list_for_each_entry(site, batch, batch_node) {
		if (!err && site->ops->in_kernel_code == in_kernel_code)
			err = arm_one(site, &touched, why);
		cond_resched();
	}
	if (!err)
		err = finish_arming(&touched, why);
	if (err)
		disarm_part(batch, in_kernel_code);
	return err;
}

/* Uprobes can wait long for a process, so they are handled outside the lock that rmmod needs. */
static int arm_batch(struct list_head *batch, struct reason *why)
{
	int err;

	mutex_lock(&kernel_code_lock);
	err = arm_part(batch, true, why);
	mutex_unlock(&kernel_code_lock);
	return err ?: arm_part(batch, false, why);
}

static void disarm_batch(struct list_head *batch)
{
	mutex_lock(&kernel_code_lock);
	disarm_part(batch, true);
	mutex_unlock(&kernel_code_lock);
	disarm_part(batch, false);
}

static void remove_batch(struct slot *slot, struct list_head *batch)
{
	struct site *site, *next;

	lockdep_assert_held(&slot->sites_lock);
	if (list_empty(batch))
		return;
	disarm_batch(batch);
	list_for_each_entry(site, batch, batch_node) {
		xa_erase(&slot->sites, site->id);
		slot->site_count--;
	}
	if (slot->sites_state == SITES_ARMED)
		synchronize_rcu_expedited();
	list_for_each_entry_safe(site, next, batch, batch_node)
		site_free(site);
}

static bool is_any(const struct site *site)
{
	return true;
}

static bool has_vanished(const struct site *site)
{
	return READ_ONCE(site->has_vanished);
}

static bool can_pause(const struct site *site)
{
	return !site->ops->always_armed;
}

static void collect(struct slot *slot, struct list_head *batch, bool (*takes)(const struct site *))
{
	struct site *site;
	unsigned long id;

	lockdep_assert_held(&slot->sites_lock);
	xa_for_each(&slot->sites, id, site)
		if (takes(site))
			list_add_tail(&site->batch_node, batch);
}

static void remove_vanished(struct slot *slot)
{
	LIST_HEAD(batch);

	collect(slot, &batch, has_vanished);
	remove_batch(slot, &batch);
}

static void start_batch(struct list_head *batch)
{
	struct site *site;

	list_for_each_entry(site, batch, batch_node) {
		const struct site_kind *kind = site->ops;

		if (kind->start && (site->is_armed || !kind->arm))
			kind->start(site);
	}
}

static int enter(struct slot *slot, struct site *site, struct reason *why)
{
	int err;

	lockdep_assert_held(&slot->sites_lock);
	if (slot->site_count >= TC_MAX_SITES)
		return refuse(why, -E2BIG, "a trace has at most %u probe sites", TC_MAX_SITES);
	if (site->kind <= TC_SITE_ERROR && slot_is_requested(slot, REQUEST_START))
		return refuse(why, -EBUSY, "begin, end and error sites are added before the start");

	/* Ids are not reused soon, since a call in flight remembers its site by id. */
	err = xa_alloc_cyclic(&slot->sites, &site->id, site, xa_limit_32b, &slot->last_site_id,
			      GFP_KERNEL);
	if (err < 0)
		return err;
	slot->site_count++;
	if (site->ops->take_missed)
		WRITE_ONCE(slot->kernel_counts_misses, true);
	return 0;
}

static int create_batch(struct slot *slot, const struct blob *specs, struct list_head *batch,
			struct reason *why)
{
	for (u32 at = 0; at < specs->size; cond_resched()) {
		struct site *site;
		int err = site_create(slot, specs, &at, &site, why);

		if (err)
			return err;
		err = enter(slot, site, why);
		if (err) {
			site_free(site);
			return err;
		}
		list_add_tail(&site->batch_node, batch);
	}
	return 0;
}

struct left_out {
	u32 count;
	u32 first_number;
	struct reason first;
};

static int check_late(struct site *site, struct reason *why)
{
	int err;

	mutex_lock(&kernel_code_lock);
	err = site->has_vanished ? 0 : site_check(site, NULL, why);
	mutex_unlock(&kernel_code_lock);
	site->is_unchecked = err;
	return err;
}

/* Removes the sites that are refused. Checking a wildcard's can take seconds. */
static int remove_refused(struct slot *slot, struct list_head *batch, struct left_out *left_out,
			  struct reason *why)
{
	struct site *site, *next;
	struct reason refusal;
	LIST_HEAD(refused);
	int err = 0;

	list_for_each_entry_safe(site, next, batch, batch_node) {
		refusal.text[0] = '\0';
		err = site->is_unchecked ? check_late(site, &refusal) : 0;
		if (err == -EPERM) {
			if (!left_out->count++) {
				left_out->first = refusal;
				left_out->first_number = site->number;
			}
			list_move_tail(&site->batch_node, &refused);
			err = 0;
		} else if (err) {
			*why = refusal;
			break;
		}
		cond_resched();
	}
	site_checks_finish();
	remove_batch(slot, &refused);
	return err;
}

/* Some refusals show only once a site is armed, though before it can do harm. */
static int arm_allowed(struct slot *slot, struct list_head *batch, struct left_out *left_out,
		       struct reason *why)
{
	int err = remove_refused(slot, batch, left_out, why);

	slot->sites_state = SITES_ARMED;
	return err ?: arm_batch(batch, why) ?: remove_refused(slot, batch, left_out, why);
}

static void describe_left_out(const struct left_out *left_out, struct reason *ret)
{
	refuse(ret, 0, "probe sites left out: %u, such as this: %s", left_out->count,
	       left_out->first.text);
}

/* Before the begin probes, so nothing else uses their lane. */
static void warn_of_left_out(struct tc_context *control, const struct left_out *left_out)
{
	const u32 *site_number = control->site_number;
	struct reason warning;

	describe_left_out(left_out, &warning);
	control->site_number = &left_out->first_number;
	tc_output_message(control, TC_RECORD_WARNING, 0, warning.text);
	tc_output_finish(control);
	control->site_number = site_number;
}

int sites_add(struct slot *slot, const struct blob *specs, struct reason *why)
{
	struct left_out left_out = {};
	LIST_HEAD(batch);
	int err;

	mutex_lock(&slot->sites_lock);
	if (slot->sites_state == SITES_CLOSED) {
		mutex_unlock(&slot->sites_lock);
		return refuse(why, -ESHUTDOWN, "the trace has stopped");
	}

	remove_vanished(slot);
	err = create_batch(slot, specs, &batch, why);
	site_checks_finish();
	if (!err && slot->sites_state == SITES_ARMED)
		err = arm_allowed(slot, &batch, &left_out, why);
	if (err)
		remove_batch(slot, &batch);
	else if (READ_ONCE(slot->is_running))
		start_batch(&batch);
	mutex_unlock(&slot->sites_lock);
	if (!err && left_out.count)
		describe_left_out(&left_out, why);
	return err;
}

int sites_arm(struct slot *slot, struct reason *why)
{
	struct left_out left_out = {};
	LIST_HEAD(batch);
	int err;

	mutex_lock(&slot->sites_lock);
	collect(slot, &batch, is_any);
	err = arm_allowed(slot, &batch, &left_out, why);
	mutex_unlock(&slot->sites_lock);
	if (!err && left_out.count)
		warn_of_left_out(slot->control, &left_out);
	if (err && !why->text[0])
		refuse(why, err, "the probes could not be armed (error %d)", err);
	return err;
}

void sites_start(struct slot *slot)
{
	LIST_HEAD(batch);

	mutex_lock(&slot->sites_lock);
	collect(slot, &batch, is_any);
	start_batch(&batch);
	mutex_unlock(&slot->sites_lock);
}

void sites_pause(struct slot *slot)
{
	LIST_HEAD(batch);

	mutex_lock(&slot->sites_lock);
	slot->sites_are_paused = true;
	collect(slot, &batch, can_pause);
	disarm_batch(&batch);
	synchronize_rcu_expedited();
	mutex_unlock(&slot->sites_lock);
}

int sites_resume(struct slot *slot, struct reason *why)
{
	LIST_HEAD(batch);
	int err = slot_check_lockdown(slot, why);

	mutex_lock(&slot->sites_lock);
	if (!err && slot->sites_state == SITES_ARMED) {
		slot->sites_are_paused = false;
		collect(slot, &batch, can_pause);
		err = arm_batch(&batch, why);
		if (err)
			disarm_batch(&batch);
		else
			start_batch(&batch);
	}
	mutex_unlock(&slot->sites_lock);
	return err;
}

void sites_count_missed(struct slot *slot)
{
	struct site *site;
	unsigned long id;

	if (!READ_ONCE(slot->kernel_counts_misses) || !mutex_trylock(&slot->sites_lock))
		return;
	if (mutex_trylock(&kernel_code_lock)) {
		xa_for_each(&slot->sites, id, site)
			if (site->is_armed)
				count_missed(site);
		mutex_unlock(&kernel_code_lock);
	}
	mutex_unlock(&slot->sites_lock);
}

void sites_close(struct slot *slot)
{
	LIST_HEAD(batch);

	mutex_lock(&slot->sites_lock);
	collect(slot, &batch, is_any);
	disarm_batch(&batch);
	if (slot->sites_state == SITES_ARMED)
		synchronize_rcu_expedited();
	slot->sites_state = SITES_CLOSED;
	for (u32 i = 0; i < TC_SITE_KIND_COUNT; i++)
		if (site_kinds[i]->close_slot)
			site_kinds[i]->close_slot(slot);
	mutex_unlock(&slot->sites_lock);
}

void sites_free(struct slot *slot)
{
	LIST_HEAD(batch);

	mutex_lock(&slot->sites_lock);
	collect(slot, &batch, is_any);
	remove_batch(slot, &batch);
	xa_destroy(&slot->sites);
	mutex_unlock(&slot->sites_lock);
}

void sites_drop_in_file(struct slot *slot, struct file *file)
{
	struct site *site;
	unsigned long id;

	mutex_lock(&slot->sites_lock);
	xa_for_each(&slot->sites, id, site)
		if (site->ops->is_in_file && site->ops->is_in_file(site, file))
			site->has_vanished = true;
	if (slot->sites_state != SITES_CLOSED)
		remove_vanished(slot);
	mutex_unlock(&slot->sites_lock);
}

void sites_drop_vanished(struct kernel_code *code)
{
	bool is_gone = list_empty(&code->loaded_node);
	struct touched touched = {};
	struct site *site;

	lockdep_assert_held(&kernel_code_lock);
	list_for_each_entry(site, &code->sites, code_node) {
		if (is_gone ||
		    (site->ops->has_address && !kernel_code_segment(code, site->offset))) {
			disarm_one(site, &touched);
			WRITE_ONCE(site->has_vanished, true);
		}
	}
	finish_disarming(&touched);
}

struct site *sites_next_of_kind(struct slot *slot, enum tc_site_kind kind, unsigned long *id)
{
	struct site *site;

	mutex_lock(&slot->sites_lock);
	xa_for_each_start(&slot->sites, *id, site, *id)
		if (site->kind == kind)
			break;
	mutex_unlock(&slot->sites_lock);
	return site;
}
