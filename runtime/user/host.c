// SPDX-License-Identifier: GPL-2.0-or-later
#include "runtime/user/internal.h"

#include <stdlib.h>

#include "runtime/exec/host.h"
#include "runtime/exec/state.h"
#include "runtime/globals/report.h"
#include "runtime/load/program.h"

#define CONTROL_LANE TC_CONTROL_LANE(TC_USER_LANES)
#define DEFAULT_RING_SIZE (1U << 20)

int tc_user_host_load(struct tc_user_host *host, const void *image, size_t size, u32 lanes,
		      char *why, size_t why_size)
{
	const struct tc_program_config config = { .limits = host->config.limits,
						  .lanes = lanes,
						  .quota = &host->quota };
	int err;

	host->quota = (struct tc_quota){ .limit = U64_MAX / 2 };
	err = tc_program_load(image, size, &config, &host->program, why, why_size);
	for (u32 lane = 0; !err && lane < lanes; lane++) {
		struct tc_context *context;

		if (lane < TC_REPORT_LANE(lanes) && tc_program_add_lane(host->program, lane, true))
			abort();
		context = tc_program_context(host->program, lane);
		context->host = host;
		tc_ring_init(&context->ring, host->rings, lanes, host->config.ring_size, lane);
	}
	if (!err)
		tc_pool_refill(tc_program_context(host->program, 0)->pool);
	return err;
}

int tc_user_host_new(const void *image, size_t size, const struct tc_user_config *config,
		     struct tc_user_host **ret, struct error *error)
{
	u32 ring_size = config->ring_size ? config->ring_size : DEFAULT_RING_SIZE;
	struct tc_user_host *host;
	char why[256];
	int err;

	if (ring_size < TC_RING_MIN_SIZE || ring_size > TC_RING_MAX_SIZE ||
	    ring_size & (ring_size - 1))
		return error_set(error, -EINVAL,
				 "a ring's size must be a power of two from 16 KiB to 64 MiB");

	host = NEW(struct tc_user_host);
	host->config = *config;
	host->config.ring_size = ring_size;
	host->rings = xzalloc(tc_ring_data_offset(TC_USER_LANES, ring_size, TC_USER_LANES));
	err = tc_user_host_load(host, image, size, TC_USER_LANES, why, sizeof(why));
	if (err) {
		tc_user_host_free(host);
		return error_set(error, err, "cannot load the script: %s", why);
	}
	*ret = host;
	return 0;
}

void tc_user_host_free(struct tc_user_host *host)
{
	if (!host)
		return;
	tc_program_free(host->program);
	VEC_FREE(&host->probes);
	free(host->rings);
	free(host);
}

int tc_user_host_add_site(struct tc_user_host *host, const struct tc_user_site *site,
			  struct error *error)
{
	const char *point = site->texts[TC_TEXT_POINT] ? site->texts[TC_TEXT_POINT] : "?";

	if (site->kind > TC_SITE_TIMER)
		return error_set(error, -EOPNOTSUPP,
				 "probe %s needs the kernel, which --runtime=user does not use",
				 point);
	if (site->kind == TC_SITE_TIMER && (!site->period_ns || site->jitter_ns > site->period_ns))
		return error_set(error, -EINVAL, "the period of probe %s is too short", point);
	if (!tc_program_handler(host->program, site->handler))
		return error_set(error, -EINVAL, "the handler of probe %s does not exist", point);
	VEC_PUSH(&host->probes, (struct tc_user_probe){ .site = *site });
	return 0;
}

void *tc_user_host_rings(const struct tc_user_host *host, u32 *ret_ring_size)
{
	*ret_ring_size = host->config.ring_size;
	return host->rings;
}

const struct tc_user_status *tc_user_host_status(struct tc_user_host *host)
{
	host->status.lost_output = 0;
	for (u32 lane = 0; lane < TC_USER_LANES; lane++)
		host->status.lost_output += tc_program_context(host->program, lane)->lost_output;
	host->status.pool_failures = tc_pool_failures(tc_program_context(host->program, 0)->pool);
	return &host->status;
}

static void drain(struct tc_user_host *host)
{
	if (host->config.drain)
		host->config.drain(host->config.data);
}

bool tc_user_host_holds_a_lock(const struct tc_user_host *host)
{
	const struct tc_program *program = host->program;
	bool holds = program->lanes_lock || program->reap_lock || program->pool.lock ||
		     program->overlaid;

	for (u32 i = 0; i < program->variable_count; i++)
		holds |= program->variables[i].lock || program->variables[i].listed;
	for (u32 lane = 0; lane < program->lane_count; lane++)
		holds |= program->lanes[lane]->shard_lock;
	return holds;
}

enum tc_result tc_user_host_run(struct tc_context *context, const struct tc_native *handler)
{
	enum tc_result result;

	tc_preempt_count_add(!context->is_control);
	result = tc_handler_run(handler, context);
	if (result == TC_RESULT_SUSPENDED)
		result = tc_handler_resume(context);
	if (context->has_output)
		tc_output_finish(context);
	tc_preempt_count_add(-!context->is_control);
	return result;
}

static void run(struct tc_user_host *host, const struct tc_user_site *site, u32 lane)
{
	struct tc_context *context = tc_program_context(host->program, lane);
	u64 head = context->ring.head;
	enum tc_result result;

	context->site_number = &site->number;
	result = tc_user_host_run(context, tc_program_handler(host->program, site->handler));
	if ((result == TC_RESULT_ERROR || result == TC_RESULT_STARVED) &&
	    ++host->status.errors > tc_program_limits(host->program)->max_errors)
		host->status.state = TC_USER_FAILED;
	while (tc_pool_collect(context))
		;
	tc_pool_refill(context->pool);
	if (context->ring.head != head)
		drain(host);
}

static u32 timer_lane(const struct tc_user_host *host, const struct tc_user_site *timer)
{
	return tc_handler_is_preemptible(tc_program_handler(host->program, timer->handler)) ?
		       TC_REPORT_LANE(TC_USER_LANES) :
		       0;
}

static u64 next_period(const struct tc_user_site *timer)
{
	u64 chance = (u64)random() << 31 | random();

	return timer->period_ns - timer->jitter_ns + chance % (2 * timer->jitter_ns + 1);
}

void tc_user_host_start(struct tc_user_host *host)
{
	u64 now;

	VEC_FOR_EACH(probe, &host->probes)
		if (probe->site.kind == TC_SITE_BEGIN && host->status.state == TC_USER_RUNNING)
			run(host, &probe->site, CONTROL_LANE);

	now = tc_clock_ns();
	VEC_FOR_EACH(probe, &host->probes)
		if (probe->site.kind == TC_SITE_TIMER)
			probe->due_ns = now + next_period(&probe->site);
}

static struct tc_user_probe *earliest_timer(struct tc_user_host *host)
{
	struct tc_user_probe *earliest = NULL;

	VEC_FOR_EACH(probe, &host->probes)
		if (probe->due_ns && (!earliest || probe->due_ns < earliest->due_ns))
			earliest = probe;
	return earliest;
}

u64 tc_user_host_tick(struct tc_user_host *host)
{
	u64 now = tc_clock_ns();
	struct tc_user_probe *timer;

	while ((timer = earliest_timer(host)) && host->status.state == TC_USER_RUNNING) {
		u64 period = next_period(&timer->site);

		if (timer->due_ns > now)
			return timer->due_ns;
		/* As with the kernel's timers, periods that were missed are not made up for. */
		timer->due_ns += ((now - timer->due_ns) / period + 1) * period;
		host->status.hits++;
		run(host, &timer->site, timer_lane(host, &timer->site));
	}
	return U64_MAX;
}

void tc_user_host_stop(struct tc_user_host *host)
{
	VEC_FOR_EACH(probe, &host->probes)
		if (probe->site.kind == TC_SITE_END && host->status.state != TC_USER_FAILED)
			run(host, &probe->site, CONTROL_LANE);
	VEC_FOR_EACH(probe, &host->probes)
		if (probe->site.kind == TC_SITE_ERROR && host->status.state == TC_USER_FAILED)
			run(host, &probe->site, CONTROL_LANE);
}

/* At once, in place of the kernel's work item. */
void tc_host_maintain_pool(struct tc_context *context)
{
	tc_preempt_count_add(-1);
	tc_pool_refill(context->pool);
	tc_preempt_count_add(1);
}

bool tc_host_in_nmi(const struct tc_context *context)
{
	return false;
}

void tc_host_preempt_enable(struct tc_context *context)
{
	const struct tc_user_host *host = context->host;

	tc_preempt_count_add(-!context->is_control);
	if (host->config.meanwhile && !context->is_control)
		host->config.meanwhile(host->config.data);
}

void tc_host_preempt_disable(struct tc_context *context)
{
	tc_preempt_count_add(!context->is_control);
}

bool tc_host_is_cancelled(const struct tc_context *context)
{
	return false;
}

void tc_host_wake_reader(struct tc_context *context)
{
}

bool tc_host_inline_load(u32 builtin, s64 argument, struct tc_inline_load *ret)
{
	return false;
}

bool tc_host_reports_error(struct tc_context *context, enum tc_result result)
{
	return true;
}

bool tc_host_wait_for_reader(struct tc_context *context)
{
	u64 tail = context->ring.shared->tail;

	might_sleep();
	drain(context->host);
	return context->ring.shared->tail != tail;
}
