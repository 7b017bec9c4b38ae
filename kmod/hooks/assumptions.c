// SPDX-License-Identifier: GPL-2.0-or-later
#include "kmod/hooks/assumptions.h"

#include "kmod/compat/assumption_table.h"

static int show_assumptions(char *page, const struct kernel_param *unused)
{
	int length = 0;

	for (u32 i = 0; i < ARRAY_SIZE(assumptions); i++) {
		const struct assumption *each = &assumptions[i];

		length += scnprintf(page + length, PAGE_SIZE - length, "%s\t%d\t%s\t%s\t%d\n",
				    each->feature, each->is_declared, each->owner,
				    each->declarations, each->offset);
	}
	return length < PAGE_SIZE - 1 ? length : -EFBIG;
}

static int keep_assumptions(const char *value, const struct kernel_param *unused)
{
	return -EPERM;
}

static const struct kernel_param_ops assumptions_ops = { .get = show_assumptions,
							 .set = keep_assumptions };
module_param_cb(assumptions, &assumptions_ops, NULL, 0444);
MODULE_PARM_DESC(assumptions, "What tracectld compares with the kernel's types; read-only");

static DEFINE_MUTEX(verdicts_lock);
static bool has_verdicts;
static char objections[ARRAY_SIZE(assumptions)][192]; /* empty for one that holds */

int assumptions_set_verdicts(const char *text, size_t size, struct reason *why)
{
	const char *end = text + size;
	size_t lines = 0;

	for (const char *at = text; at < end; at++)
		lines += *at == '\n';
	if (lines != ARRAY_SIZE(assumptions))
		return refuse(why, -EINVAL, "there are %zu verdicts for %zu assumptions", lines,
			      ARRAY_SIZE(assumptions));

	mutex_lock(&verdicts_lock);
	for (u32 i = 0; i < ARRAY_SIZE(assumptions); i++) {
		int length = (const char *)memchr(text, '\n', end - text) - text;

		scnprintf(objections[i], sizeof(objections[i]), "%.*s", length, text);
		text += length + 1;
	}
	has_verdicts = true;
	mutex_unlock(&verdicts_lock);
	return 0;
}

static int check(u32 index, struct reason *why)
{
	const struct assumption *assumption = &assumptions[index];

	lockdep_assert_held(&verdicts_lock);
	if (!has_verdicts && !assumption->is_declared)
		return refuse(why, -ENODATA, "%s need %s, which the daemon has not checked",
			      assumption->feature, assumption->owner);
	if (*objections[index])
		return refuse(why, -EOPNOTSUPP, "%s do not work on this kernel: %s",
			      assumption->feature, objections[index]);
	return 0;
}

int assumptions_check(const char *subject, struct reason *why)
{
	bool is_stated = false;
	int err = 0;

	mutex_lock(&verdicts_lock);
	for (u32 i = 0; !err && i < ARRAY_SIZE(assumptions); i++) {
		if (strcmp(assumptions[i].subject, subject) == 0) {
			is_stated = true;
			err = check(i, why);
		}
	}
	mutex_unlock(&verdicts_lock);
	return is_stated ? err :
			   refuse(why, -EINVAL, "the module states nothing about %s", subject);
}
