// SPDX-License-Identifier: GPL-2.0-or-later
#include "kmod/sites/procfs_value.h"

#include "kmod/arch/arch.h"
#include "kmod/sites/report.h"
#include "kmod/slot/hit.h"
#include "runtime/builtins/core.h"
#include "runtime/exec/run.h"

int procfs_value_run(const struct site *site, struct procfs_value *value)
{
	struct origin origin;
	const struct hit hit = { .origin = &origin, .subject = value };
	int err;

	note_origin(&origin.pc, &origin.sp, &origin.fp);
	value->has_run = false;
	err = report_run_for_task(site, &hit);
	return err ?: value->has_run ? 0 : -EAGAIN;
}

static struct procfs_value *value_of(struct tc_context *context)
{
	if (site_of(context)->kind == TC_SITE_PROCFS)
		return hit_of(context)->subject;
	tc_raise(context, "this probe has no $value");
	return NULL;
}

s64 tc_builtin_procfs_begin(struct tc_context *context)
{
	struct procfs_value *value = value_of(context);

	if (value && !value->has_run) {
		value->has_run = true;
		tc_extend_budget(tc_lane_of(context));
	}
	return 1;
}

void tc_builtin_value_get(struct tc_context *context, char *result)
{
	const struct procfs_value *value = value_of(context);
	u32 length = value ? min(value->length, context->string_size - 1) : 0;

	if (length)
		memcpy(result, value->text, length);
	result[length] = '\0';
}

void tc_builtin_value_append(struct tc_context *context, const char *text)
{
	struct procfs_value *value = value_of(context);
	size_t length = strlen(text);

	if (!value)
		return;
	if (length > value->size - value->length) {
		length = value->size - value->length;
		if (!value->was_cut)
			tc_builtin_warn(context,
					"$value was cut short; raise the file's maxsize()");
		value->was_cut = true;
	}
	memcpy(value->text + value->length, text, length);
	value->length += length;
}

void tc_builtin_value_set(struct tc_context *context, const char *text)
{
	struct procfs_value *value = value_of(context);

	if (!value)
		return;
	value->length = 0;
	tc_builtin_value_append(context, text);
}
