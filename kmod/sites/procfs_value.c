// SPDX-License-Identifier: GPL-2.0-or-later
#include "kmod/sites/procfs_value.h"

#include "kmod/arch/arch.h"
#include "kmod/slot/hit.h"
#include "runtime/image/builtins.h"
#include "runtime/exec/run.h"

int procfs_value_run(const struct site *site, struct procfs_value *procfs_value)
{
	struct origin origin;
	const struct hit hit = { .origin = &origin, .subject = procfs_value };
	int err;

	note_origin(&origin.pc, &origin.sp, &origin.fp);
	procfs_value->has_run = false;
	err = report_lane_run_for_task(site, &hit);
	return err ?: procfs_value->has_run ? 0 : -EAGAIN;
}

static struct procfs_value *value_of(struct tc_context *context)
{
	if (site_of(context)->kind == TC_SITE_PROCFS)
		return hit_of(context)->subject;
	tc_raise(context, "this probe has no $value");
	return NULL;
}

s64 tc_builtin_exchange_begin(struct tc_context *context)
{
	struct procfs_value *procfs_value = value_of(context);

	if (procfs_value && !procfs_value->has_run) {
		procfs_value->has_run = true;
		tc_extend_budget(tc_lane_of(context));
	}
	return 1;
}

void tc_builtin_value_get(struct tc_context *context, char *result)
{
	const struct procfs_value *procfs_value = value_of(context);
	u32 length = procfs_value ? min(procfs_value->length, context->string_size - 1) : 0;

	if (length)
		memcpy(result, procfs_value->text, length);
	result[length] = '\0';
}

void tc_builtin_value_append(struct tc_context *context, const char *text)
{
	struct procfs_value *procfs_value = value_of(context);
	size_t length = strlen(text);

	if (!procfs_value)
		return;
	if (length > procfs_value->size - procfs_value->length) {
		length = procfs_value->size - procfs_value->length;
		if (!procfs_value->was_cut)
			tc_builtin_warn(context,
					"$value was cut short; raise the file's maxsize()");
		procfs_value->was_cut = true;
	}
	memcpy(procfs_value->text + procfs_value->length, text, length);
	procfs_value->length += length;
}

void tc_builtin_value_set(struct tc_context *context, const char *text)
{
	struct procfs_value *procfs_value = value_of(context);

	if (!procfs_value)
		return;
	procfs_value->length = 0;
	tc_builtin_value_append(context, text);
}
