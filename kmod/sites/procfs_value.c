// SPDX-License-Identifier: GPL-2.0-or-later
#include "kmod/sites/procfs_value.h"

#include "kmod/arch/arch.h"
#include "kmod/slot/hit.h"
#include "runtime/image/builtins.h"
#include "runtime/exec/run.h"

int exchange_run(const struct site *site, struct exchange *exchange)
{
	struct origin origin;
	const struct hit hit = { .origin = &origin, .subject = exchange };
	int err;

	note_origin(&origin.pc, &origin.sp, &origin.fp);
	exchange->has_run = false;
	err = report_lane_run_for_task(site, &hit);
	return err ?: exchange->has_run ? 0 : -EAGAIN;
}

static struct exchange *exchange_of(struct tc_context *context)
{
	if (site_of(context)->kind == TC_SITE_PROCFS)
		return hit_of(context)->subject;
	tc_raise(context, "this probe has no $value");
	return NULL;
}

s64 tc_builtin_exchange_begin(struct tc_context *context)
{
	struct exchange *exchange = exchange_of(context);

	if (exchange && !exchange->has_run) {
		exchange->has_run = true;
		tc_extend_budget(tc_lane_of(context));
	}
	return 1;
}

void tc_builtin_value_get(struct tc_context *context, char *result)
{
	const struct exchange *exchange = exchange_of(context);
	u32 length = exchange ? min(exchange->length, context->string_size - 1) : 0;

	if (length)
		memcpy(result, exchange->text, length);
	result[length] = '\0';
}

void tc_builtin_value_append(struct tc_context *context, const char *text)
{
	struct exchange *exchange = exchange_of(context);
	size_t length = strlen(text);

	if (!exchange)
		return;
	if (length > exchange->size - exchange->length) {
		length = exchange->size - exchange->length;
		if (!exchange->was_cut)
			tc_builtin_warn(context,
					"$value was cut short; raise the file's maxsize()");
		exchange->was_cut = true;
	}
	memcpy(exchange->text + exchange->length, text, length);
	exchange->length += length;
}

void tc_builtin_value_set(struct tc_context *context, const char *text)
{
	struct exchange *exchange = exchange_of(context);

	if (!exchange)
		return;
	exchange->length = 0;
	tc_builtin_value_append(context, text);
}
