// SPDX-License-Identifier: GPL-2.0-or-later
#include "kmod/sites/kernel/kprobe_switch.h"

#include <linux/kprobes.h>
#include <linux/workqueue.h>

#include "kmod/maps/kernel_code.h"
#include "kmod/slot/hit.h"

#define SWITCH "/sys/kernel/debug/kprobes/enabled"

static void check_again(struct work_struct *work);

/* All under kernel_code_lock. The trial is registered while there are users. */
static LIST_HEAD(users);
static DECLARE_DELAYED_WORK(checker, check_again);
static struct kprobe trial;
static int has_fired;
static bool has_warned;

static int trial_reached(struct kprobe *probe, struct pt_regs *regs)
{
	WRITE_ONCE(has_fired, true);
	return 0;
}

static noinline bool kprobes_fire(void)
{
	return xchg(&has_fired, false);
}

/* So that the compiler calls the very function that has the kprobe, and no clone. */
static bool (*volatile run_trial)(void) = kprobes_fire;

static void warn_users(void)
{
	const struct slot *told = NULL;
	struct kprobe_user *user;
	char text[256];

	list_for_each_entry(user, &users, node) {
		if (user->site->slot == told)
			continue;
		told = user->site->slot;
		snprintf(text, sizeof(text), "%.160s misses its hits while " SWITCH " is 0",
			 user->site->texts[TC_TEXT_POINT]);
		hit_warn(user->site, text);
	}
}

static void note_misses(void)
{
	struct kprobe_user *user;

	list_for_each_entry(user, &users, node)
		in_flight_note_miss(user->site);
}

/* It is cancelled under the lock, and so cannot wait for it. */
static void check_again(struct work_struct *work)
{
	if (mutex_trylock(&kernel_code_lock)) {
		bool are_off = !run_trial();

		if (are_off && !has_warned)
			warn_users();
		/* Also once they are back, for what other probes have left meanwhile. */
		if (are_off || has_warned)
			note_misses();
		has_warned = are_off;
		mutex_unlock(&kernel_code_lock);
	}
	schedule_delayed_work(&checker, round_jiffies_relative(HZ));
}

int kprobe_switch_watch(struct kprobe_user *user, const struct site *site, struct reason *why)
{
	lockdep_assert_held(&kernel_code_lock);
	if (list_empty(&users)) {
		int err;

		trial = (struct kprobe){ .addr = (kprobe_opcode_t *)run_trial,
					 .pre_handler = trial_reached };
		err = register_kprobe(&trial);
		if (err)
			return refuse(why, err, "%s: kprobes do not work (error %d)",
				      site->texts[TC_TEXT_POINT], err);
		has_warned = false;
		schedule_delayed_work(&checker, round_jiffies_relative(HZ));
	}
	user->site = site;
	list_add_tail(&user->node, &users);
	if (run_trial())
		return 0;
	kprobe_switch_unwatch(user);
	return refuse(why, -EOPNOTSUPP, "%s: kprobes are switched off; write 1 to " SWITCH,
		      site->texts[TC_TEXT_POINT]);
}

void kprobe_switch_unwatch(struct kprobe_user *user)
{
	lockdep_assert_held(&kernel_code_lock);
	list_del(&user->node);
	if (!list_empty(&users))
		return;
	cancel_delayed_work_sync(&checker);
	unregister_kprobe(&trial);
}
