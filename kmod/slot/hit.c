// SPDX-License-Identifier: GPL-2.0-or-later
#include "kmod/slot/hit.h"

#include "kmod/budget/irq_throttle.h"
#include "kmod/hooks/clock.h"
#include "kmod/hooks/kretprobe/pool.h"
#include "runtime/exec/host.h"
#include "runtime/exec/output.h"

#define NO_LIMIT U32_MAX
#define ERRORS_PER_SECOND 5 /* on each CPU, by a background slot */

DEFINE_PER_CPU(u64, cpu_skipped_idle);

/* For a hit that the slot itself has kept from running. */
static void count_skipped(const struct site *site, enum tc_loss loss)
{
	struct slot *slot = site->slot;
	u32 limit = slot->config.limits.max_skipped;

	if (site->stats)
		hit_count_loss(site, loss);
	/* Stopping calls into the kernel, where the same probe may hit: it is off by then. */
	if (limit != NO_LIMIT && atomic64_inc_return(&slot->skips) > limit)
		slot_stop_from_handler(slot, TC_STOP_SKIPPED);
}

/* Memory that other traces have taken is no reason to end this one. */
static void count_error(const struct site *site, enum tc_result result)
{
	struct slot *slot = site->slot;
	u32 limit = slot->config.limits.max_errors;

	if (site->stats)
		counters_of(site)->errors++;
	atomic64_inc(&slot->errors);
	if (result == TC_RESULT_ERROR && limit != NO_LIMIT &&
	    atomic64_inc_return(&slot->own_errors) > limit)
		slot_stop_from_handler(slot, TC_STOP_ERRORS);
}

static bool is_error(enum tc_result result)
{
	return result == TC_RESULT_ERROR || result == TC_RESULT_STARVED;
}

static bool is_in_scope(const struct site *site, const struct hit *hit, struct scope_cache *cache)
{
	const struct scope *scope = rcu_dereference_raw(site->slot->scope);

	return !scope || site->ops->always_armed || hit_was_chosen_at_entry(site, hit) ||
	       scope_holds(scope, hit_task(site, hit), cache);
}

static bool is_sampled(const struct site *site, const struct hit *hit)
{
	struct budget *budget = &site->slot->budget;
	u32 one_in = READ_ONCE(budget->one_in);
	struct sampler_event event = { .site_id = site->id,
				       .function_hash = site->function_hash,
				       .system_call = site->system_call };

	/* Timers and files report what the other probes have found, while that can be afforded. */
	if (site->ops->always_armed)
		return one_in || !budget_is_overdrawn(budget);
	if (hit_was_chosen_at_entry(site, hit))
		return true;
	if (site->kind == TC_SITE_USER_ADDRESS || site->kind == TC_SITE_USER_RETURN)
		event.position = 2 * hit->instruction + (site->kind == TC_SITE_USER_RETURN);
	if (site->ops->has_address)
		event.grouping = SAMPLE_BY_KERNEL_CALL;
	else if (site->system_call || event.position)
		event.grouping = SAMPLE_BY_THREAD;
	return sampler_chooses(&budget->sampler, &event, one_in);
}

static bool is_wanted(const struct site *site, const struct hit *hit)
{
	struct slot *slot = site->slot;

	if (!is_in_scope(site, hit, &raw_cpu_ptr(slot->cpus)->scope))
		return false;
	if (in_flight_admits(site, !smp_load_acquire(&slot->budget.is_enforcing) ||
					   is_sampled(site, hit)))
		return true;
	hit_count_loss(site, TC_LOSS_BUDGET);
	return false;
}

void hit_note_throttled(const struct site *site)
{
	budget_note_loss(&site->slot->budget);
	in_flight_note_miss(site);
}

static bool serve_timed(const struct site *site, const struct hit *hit, hit_action *action,
			u64 start_ns)
{
	struct counters *counters = counters_of(site);
	bool is_limited = !site->ops->raises_interrupts && irq_throttle_applies(), result = false;
	u64 cost_ns;

	if (READ_ONCE(counters->context->needs_slow_path) && !is_wanted(site, hit)) {
		is_limited = false;
	} else if (is_limited && irq_throttle_is_overdrawn(start_ns) &&
		   !hit_was_chosen_at_entry(site, hit)) {
		hit_count_loss(site, TC_LOSS_BUDGET);
		hit_note_throttled(site);
		cpu_meter_time_each_hit(&counters->meter, start_ns);
		is_limited = false;
	} else {
		result = action(site, hit);
	}
	cost_ns = cpu_meter_stop(&counters->meter, start_ns, site->ops->trap_ns);
	slot_charge_cpu(site->slot, cost_ns);
	if (is_limited)
		irq_throttle_charge(start_ns, cost_ns);
	return result;
}

bool hit_serve(const struct site *site, const struct hit *hit, hit_action *action)
{
	struct counters *counters = counters_of(site);
	u64 start_ns;

	assert_on_lane();
	if (!smp_load_acquire(&site->slot->is_running))
		return false;
	raw_cpu_write(lane_owner, counters->context);
	start_ns = cpu_meter_start(&counters->meter);
	if (unlikely(start_ns))
		return serve_timed(site, hit, action, start_ns);
	return (likely(!READ_ONCE(counters->context->needs_slow_path)) || is_wanted(site, hit)) &&
	       action(site, hit);
}

void hit_skip_nested(const struct site *site, const struct hit *hit)
{
	assert_on_lane();
	/* The lane's own cache may be in use. */
	struct scope_cache cache = {};
	const struct tc_context *owner = raw_cpu_read(lane_owner);

	/* What timing a hit or hooking a return calls is no event of the machine's. */
	if (clock_is_being_read() || kretprobe_is_being_hooked())
		return;
	if (!smp_load_acquire(&site->slot->is_running) || !is_in_scope(site, hit, &cache))
		return;
	if (owner != LANE_HOUSEKEEPING && slot_of_context(owner) == site->slot)
		count_skipped(site, TC_LOSS_REENTRY);
	else
		hit_count_loss(site, TC_LOSS_REENTRY);
}

void hit_conclude(struct tc_context *context, enum tc_result result)
{
	const struct site *site = site_of(context);

	if (context->has_output)
		tc_output_finish(context);
	if (is_error(result))
		count_error(site, result);
	if (result == TC_RESULT_EXCLUDED)
		report_lane_await(&site->slot->report);
	if (result != TC_RESULT_DONE && !is_error(result)) {
		in_flight_note_miss(site);
		count_skipped(site, TC_LOSS_LOCK);
	} else if (context->has_lost_output && site->stats) {
		hit_count_loss(site, TC_LOSS_RING);
	}
	context->has_lost_output = false;
}

static bool run(const struct site *site, const struct hit *hit)
{
	hit_run(site, hit, counters_of(site));
	return true;
}

void hit_run_slow(const struct site *site, const struct hit *hit)
{
	hit_serve(site, hit, run);
}

void hit_site(const struct site *site, const struct hit *hit)
{
	struct lane_guard guard;

	lane_enter(&guard);
	if (likely(!hit_is_outside_rcu()))
		hit_on_lane(site, hit, &guard);
	lane_leave(&guard);
}

/* The call is one event, which is counted as handled or lost when it returns. */
bool hit_run_entry_handler(const struct site *site, const struct hit *hit)
{
	struct tc_context *context = lane_context(site->slot);
	enum tc_result result;

	assert_on_lane();
	*hit_of(context) = *hit;
	result = hit_call(context, site, site->entry_handler);
	if (context->has_output)
		tc_output_finish(context);
	context->has_lost_output = false;
	if (is_error(result))
		count_error(site, result);
	return result == TC_RESULT_DONE;
}

void hit_warn(const struct site *site, const char *text)
{
	struct lane_guard guard;

	assert_in_task();
	if (lane_enter(&guard) && smp_load_acquire(&site->slot->is_running)) {
		struct tc_context *context = lane_context(site->slot);

		context->site_number = &site->number;
		tc_output_message(context, TC_RECORD_WARNING, 0, text);
		tc_output_finish(context);
		context->has_lost_output = false;
	}
	lane_leave(&guard);
}

bool hit_run_on_control_lane(const struct site *site)
{
	struct tc_context *context = site->slot->control;
	enum tc_result result;

	might_sleep();
	*hit_of(context) = (struct hit){};
	result = hit_call(context, site, &site->handler);
	hit_finish(context, result);
	return result == TC_RESULT_DONE;
}

/* Errors that stop a trace are few. The others must not crowd its output out of the ring. */
bool tc_host_reports_error(struct tc_context *context, enum tc_result result)
{
	const struct slot *slot = slot_of_context(context);
	struct slot_cpu *cpu;

	if (context->is_control ||
	    (result == TC_RESULT_ERROR && !(slot->config.flags & TC_SLOT_BACKGROUND)))
		return true;
	cpu = raw_cpu_ptr(slot->cpus);
	if (jiffies - cpu->errors_since > HZ) {
		cpu->errors_since = jiffies;
		cpu->errors_reported = 0;
	}
	return cpu->errors_reported++ < ERRORS_PER_SECOND;
}

/* x86 counts a kprobe's breakpoint as an NMI too. */
bool tc_host_in_nmi(const struct tc_context *context)
{
	return in_nmi() &&
	       !(context->site_number && site_of(context)->kind == TC_SITE_KERNEL_ADDRESS);
}

u64 hits_skipped_idle(void)
{
	u64 sum = 0;
	int cpu;

	for_each_possible_cpu(cpu)
		sum += READ_ONCE(per_cpu(cpu_skipped_idle, cpu));
	return sum;
}
