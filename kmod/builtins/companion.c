// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Calls from bytecode into a companion. A handler sets the call's values one by one, calls a
 * function by its number, and fetches what that left behind.
 */
#include "kmod/builtins/companion.h"

#include <linux/module.h>
#include <linux/slab.h>

#include "kmod/slot/hit.h"
#include "runtime/exec/host.h"
#include "runtime/exec/output.h"
#include "runtime/load/program.h"
#include "uapi/companion.h"

struct lane_call {
	struct tc_call call;
	struct tc_context *context;
	char error[TC_CALL_ERROR_SIZE], text[TC_CALL_TEXT_SIZE];
	struct tc_call_value values[]; /* and then their strings */
};

struct companion {
	const struct tc_companion *table; /* with a reference to its owner */
	struct lane_call *lanes[];
};

static void output(struct tc_call *call, enum tc_call_output kind, const char *text)
{
	struct tc_context *context = container_of(call, struct lane_call, call)->context;

	if (kind == TC_CALL_TEXT)
		tc_output_text(context, text, strlen(text));
	else
		tc_output_message(context, TC_RECORD_WARNING, 0, text);
}

static struct lane_call *lane_call_new(struct slot *slot, const struct tc_companion *table,
				       int *err)
{
	size_t value_size = sizeof(struct tc_call_value) + table->string_size;
	struct lane_call *lane =
		lane_alloc(slot, sizeof(*lane) + table->value_count * value_size, err);
	char *strings;

	if (!lane)
		return NULL;
	strings = (char *)(lane->values + table->value_count);
	for (u32 i = 0; i < table->value_count; i++)
		lane->values[i].string = strings + i * table->string_size;
	lane->call = (struct tc_call){ .values = lane->values,
				       .error_buffer = lane->error,
				       .text_buffer = lane->text,
				       .output = output };
	return lane;
}

static void companion_free(struct companion *companion)
{
	for (u32 i = 0; i < lane_count(); i++)
		tc_free(companion->lanes[i]);
	module_put(companion->table->owner);
	tc_free(companion);
}

static int add_lane(struct slot *slot, struct companion *companion, u32 lane)
{
	int err = 0;

	lockdep_assert_held(&slot->lanes.lock);
	if (companion && !companion->lanes[lane] && tc_program_context(slot->program, lane))
		companion->lanes[lane] = lane_call_new(slot, companion->table, &err);
	return err;
}

int companion_add_lane(struct slot *slot, u32 lane)
{
	return add_lane(slot, slot->companion, lane);
}

/* Takes over the reference, whether or not it succeeds. */
static int attach(struct slot *slot, const struct tc_companion *table)
{
	struct companion *companion;
	int err = 0;

	lockdep_assert_held(&slot->lanes.lock);
	companion = tc_quota_alloc(&slot->quota, struct_size(companion, lanes, lane_count()), &err);
	if (!companion) {
		module_put(table->owner);
		return err;
	}
	companion->table = table;
	for (u32 i = 0; !err && i < lane_count(); i++)
		err = add_lane(slot, companion, i);
	if (err)
		companion_free(companion);
	else
		smp_store_release(&slot->companion, companion);
	return err;
}

static int find_table(const char *name, const struct tc_companion **ret, struct reason *why)
{
	const struct tc_companion *table =
		str_has_prefix(name, TC_COMPANION_PREFIX) ? __symbol_get(name) : NULL;

	if (!table)
		return refuse(why, -ENOENT, "no companion named %s is loaded", name);
	if (table->version != TC_COMPANION_VERSION || !table->string_size ||
	    table->string_size > U16_MAX || table->value_count <= TC_CALL_RESULT ||
	    table->value_count > TC_CALL_MAX_VALUES) {
		module_put(table->owner);
		return refuse(why, -EPROTO, "the companion was made by a newer tracectl");
	}
	*ret = table;
	return 0;
}

int companion_bind(struct slot *slot, const char *name, struct reason *why)
{
	const struct tc_companion *table;
	int err;

	might_sleep();
	if (!(slot->config.flags & TC_SLOT_GURU))
		return refuse(why, -EPERM, "embedded C needs -g");
	err = find_table(name, &table, why);
	if (err)
		return err;

	mutex_lock(&slot->lanes.lock);
	if (slot_is_requested(slot, REQUEST_PREPARE) || slot->companion) {
		module_put(table->owner);
		err = refuse(why, -EBUSY, "a slot takes one companion, before it is prepared");
	} else {
		err = quota_explain(&slot->quota, attach(slot, table), why);
	}
	mutex_unlock(&slot->lanes.lock);
	return err;
}

void companion_unbind(struct slot *slot)
{
	struct companion *companion;

	mutex_lock(&slot->lanes.lock);
	companion = xchg(&slot->companion, NULL);
	mutex_unlock(&slot->lanes.lock);
	if (companion)
		companion_free(companion);
}

static struct companion *companion_of(struct tc_context *context)
{
	struct companion *companion = READ_ONCE(slot_of_context(context)->companion);

	if (!companion)
		tc_raise(context, "the script's embedded C is not loaded");
	return companion;
}

/* NULL after raising an error. */
static struct tc_call_value *value_of(struct tc_context *context, u64 index, u32 *ret_size)
{
	struct companion *companion = companion_of(context);

	if (!companion)
		return NULL;
	if (index >= companion->table->value_count) {
		tc_raise(context, "the embedded C has no value %llu", index);
		return NULL;
	}
	if (ret_size)
		*ret_size = min(companion->table->string_size, context->string_size);
	return &companion->lanes[context->lane]->values[index];
}

void tc_builtin_companion_set_long(struct tc_context *context, s64 index, s64 number)
{
	struct tc_call_value *value = value_of(context, index, NULL);

	if (value)
		value->number = number;
}

void tc_builtin_companion_set_string(struct tc_context *context, s64 index, const char *string)
{
	u32 size;
	struct tc_call_value *value = value_of(context, index, &size);

	if (value)
		strscpy(value->string, string, size);
}

s64 tc_builtin_companion_long(struct tc_context *context, s64 index)
{
	struct tc_call_value *value = value_of(context, index, NULL);

	return value ? value->number : 0;
}

void tc_builtin_companion_string(struct tc_context *context, char *result, s64 index)
{
	u32 size;
	struct tc_call_value *value = value_of(context, index, &size);

	*result = '\0';
	if (value)
		strscpy(result, value->string, size);
}

s64 tc_builtin_companion_declined(struct tc_context *context)
{
	struct companion *companion = companion_of(context);

	return companion && companion->lanes[context->lane]->call.has_declined;
}

static void begin_call(struct lane_call *lane, struct tc_context *context)
{
	struct pt_regs *regs = hit_of(context)->regs;
	struct tc_call *call = &lane->call;

	lane->context = context;
	call->last_error = NULL;
	call->has_declined = false;
	call->user_mode_p = tc_builtin_user_mode(context);
	call->kregs = call->user_mode_p ? NULL : regs;
	call->uregs = call->user_mode_p ? regs : NULL;
	call->probe_point = site_of(context)->texts[TC_TEXT_POINT];
	lane->values[TC_CALL_RESULT].number = 0;
	lane->values[TC_CALL_RESULT].string[0] = '\0';
}

void tc_builtin_companion_call(struct tc_context *context, s64 number)
{
	struct companion *companion = companion_of(context);
	bool may_sleep = context->may_sleep;
	struct lane_call *lane;

	if (!companion)
		return;
	if ((u64)number >= companion->table->function_count)
		return tc_raise(context, "the embedded C has no function %lld", number);
	lane = companion->lanes[context->lane];
	begin_call(lane, context);

	/* The code may print with locks held, so not even a begin probe waits for the reader. */
	context->may_sleep = false;
	preempt_disable();
	rcu_read_lock();
	companion->table->functions[number](&lane->call);
	rcu_read_unlock();
	preempt_enable();
	context->may_sleep = may_sleep;

	if (lane->call.last_error)
		tc_raise(context, "%s", lane->call.last_error);
}
