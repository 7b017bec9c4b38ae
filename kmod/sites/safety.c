// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The kernel marks the code that is unsafe to probe in two ways, and is asked about both.
 *
 * It has no ftrace site if it runs where no tracer may: entry and noinstr code, ftrace itself, and
 * what ftrace calls. Our module and the companions are built in the same way. The one exception is
 * in runtime/abi/unhookable.h.
 *
 * It is on the blacklist of kprobes if it runs while a breakpoint or a hooked return is being
 * handled. A handler that ran there could hit a breakpoint, which is fatal then, and a hook on its
 * return would be handled by itself, without end.
 *
 * The return hook also calls functions that are on no list, and a hook on one of those would fire
 * itself in the same way. kernel/return.c finds them by trying. The few returns that break the
 * order of a task's hooks are in runtime/abi/unhookable.h.
 *
 * What a handler calls needs no rule, since the CPU is marked busy first; see base/lane.h. Returns
 * that cannot be hooked at some moments are passed over at those moments; see kernel/return.c.
 */
#include "kmod/sites/safety.h"

#include <linux/kallsyms.h>
#include <linux/perf_event.h>
#include <linux/xarray.h>

#include "kmod/arch/arch.h"
#include "kmod/compat/tracepoints.h"
#include "kmod/hooks/ftrace_filter.h"
#include "kmod/maps/kernel_code.h"
#include "kmod/sites/kernel/blacklist.h"
#include "kmod/sites/kernel/return.h"
#include "kmod/sites/perf/watchpoint.h"
#include "kmod/slot/hit.h"
#include "runtime/abi/unhookable.h"
#include "uapi/companion.h"

#define forbid(site, why, reason) \
	refuse(why, -EPERM, "%s cannot be probed: %s", (site)->texts[TC_TEXT_POINT], reason)

/*
 * Asking searches several of the kernel's tables. So the functions of vmlinux that have passed are
 * remembered, with a bit for every four bytes of code. Under kernel_code_lock.
 */
static DEFINE_XARRAY(passed);
#define BYTES_PER_BIT 4
#define BYTES_PER_ENTRY (32 * BYTES_PER_BIT)

/* err is what kprobes have said of the site. */
static int check_kprobe_result(const struct site *site, int err, const char *reason,
			       struct reason *why)
{
	/* The address has passed, but its module is about to go and will take the site along. */
	if (!err || (err == -ENOENT && site->code->module))
		return 0;
	return err == -ENOMEM ? err : forbid(site, why, reason);
}

static int check_function(const struct site *site, unsigned long start, struct reason *why)
{
	unsigned long bit = BIT(start % BYTES_PER_ENTRY / BYTES_PER_BIT);
	unsigned long bits = xa_to_value(xa_load(&passed, start / BYTES_PER_ENTRY));
	int err;

	if (bits & bit)
		return 0;
	err = ftrace_filter_try_site(ftrace_site_of(start));
	if (err == -EINVAL)
		return forbid(site, why,
			      "the function has no ftrace site, so it is not safe to trace");
	if (err)
		return refuse(why, err, "%s: ftrace refused it (error %d)",
			      site->texts[TC_TEXT_POINT], err);
	err = check_kprobe_result(site, blacklist_try_function(start),
				  "the function is on the blacklist of kprobes", why);
	/* Without memory it is only tried again. */
	if (!err && !site->code->module)
		xa_store(&passed, start / BYTES_PER_ENTRY, xa_mk_value(bits | bit), GFP_KERNEL);
	return err;
}

static int check_return(const struct site *site, const char *name, struct reason *why)
{
	const char *reason = return_site_is_called_by_hook(site) ? TC_CALLED_BY_RETURN_HOOK :
								   tc_return_refusal(name);

	return reason ? forbid(site, why, reason) : 0;
}

static int check_code(const struct site *site, struct reason *why)
{
	const struct module *module = site->code->module;
	char name[KSYM_SYMBOL_LEN], *numbers;
	unsigned long offset;
	bool is_exempt;
	int err;

	lockdep_assert_held(&kernel_code_lock);
	if (module == THIS_MODULE || (module && str_has_prefix(module->name, TC_COMPANION_PREFIX)))
		return forbid(site, why, "it is a part of tracectl");

	sprint_symbol(name, site->address);
	numbers = strchr(name, '+');
	if (!numbers || sscanf(numbers, "+%lx/", &offset) != 1)
		return forbid(site, why, "it lies in no function that the kernel lists");
	*numbers = '\0';
	if (offset && site->kind != TC_SITE_KERNEL_ADDRESS)
		return forbid(site, why, "it is not the start of a function");

	is_exempt = site->kind == TC_SITE_KERNEL_ADDRESS && !module &&
		    tc_takes_kprobes_without_ftrace(name);
	err = site->kind == TC_SITE_KERNEL_RETURN ? check_return(site, name, why) : 0;
	if (!err && !is_exempt)
		err = check_function(site, site->address - offset, why);
	if (!err && (offset || is_exempt))
		err = check_kprobe_result(site, blacklist_try_instruction(site->address),
					  "the kernel allows no probe at that instruction", why);
	return err;
}

static int check_tracepoint(const struct site *site, struct reason *why)
{
	if (CONSOLE_TRACEPOINT_WARNS_IN_NMI && !site->code->module &&
	    !strcmp(site->texts[TC_TEXT_FUNCTION], "console") &&
	    !(site->slot->config.flags & TC_SLOT_GURU))
		return forbid(
			site, why,
			"this kernel would warn whenever an NMI handler prints; -g takes that risk");
	return 0;
}

/* The kernel itself refuses the data that its entry code needs. */
static int check_watchpoint(const struct site *site, const struct tc_watch_settings *settings,
			    struct reason *why)
{
	/* There the access is retried when the handler returns, and so traps again for ever. */
	if (IS_ENABLED(CONFIG_ARM64))
		return forbid(site, why,
			      "on arm64 the kernel cannot step over a module's watchpoint");
	if (settings->is_user && watched_address(settings) >= TASK_SIZE_MAX)
		return forbid(site, why, "that is not an address of a process");
	if (!settings->is_user && watched_address(settings) < TASK_SIZE_MAX)
		return forbid(site, why, "that is not an address of the kernel");
	return 0;
}

/* These name code, and would get round the other rules. */
static int check_perf_type(const struct site *site, u32 type, struct reason *why)
{
	if (type == PERF_TYPE_TRACEPOINT || type == PERF_TYPE_BREAKPOINT)
		return forbid(site, why, "events of that type have probe points of their own");
	return 0;
}

int site_check(const struct site *site, const union tc_site_settings *settings, struct reason *why)
{
	might_sleep();
	switch (site->kind) {
	case TC_SITE_KERNEL_ENTRY:
	case TC_SITE_KERNEL_ADDRESS:
	case TC_SITE_KERNEL_RETURN:
		return check_code(site, why);
	case TC_SITE_TRACEPOINT:
		return check_tracepoint(site, why);
	case TC_SITE_WATCH:
		return check_watchpoint(site, &settings->watch, why);
	case TC_SITE_PERF:
		return check_perf_type(site, settings->perf.type, why);
	case TC_SITE_COUNTER:
		return check_perf_type(site, settings->counter.type, why);
	default:
		return 0;
	}
}

void site_checks_finish(void)
{
	mutex_lock(&kernel_code_lock);
	blacklist_finish();
	mutex_unlock(&kernel_code_lock);
}

void site_checks_exit(void)
{
	xa_destroy(&passed);
}
