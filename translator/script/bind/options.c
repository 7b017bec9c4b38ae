// SPDX-License-Identifier: GPL-2.0-or-later
#include "translator/script/bind/options.h"

#include <fnmatch.h>
#include <limits.h>
#include <time.h>
#include <unistd.h>

#include "runtime/abi/limits.h"
#include "translator/bundle/options.h"
#include "translator/probes/variables/variables.h"
#include "translator/request/architecture.h"
#include "translator/request/target_system.h"
#include "translator/script/library/library.h"

#define LIMIT(field) offsetof(struct tc_limits, field)

static const struct limit {
	const char *name;
	size_t offset;
	u32 least, most;
	u32 usual; /* for @const(), unless it follows from another */
} limits[] = {
	{ "MAXACTION", LIMIT(max_action), 1, U32_MAX, TC_DEFAULT_ACTIONS },
	{ "MAXACTION_INTERRUPTIBLE", LIMIT(max_action_interruptible), 1, U32_MAX, 0 },
	{ "MAXSTRINGLEN", LIMIT(max_string_length), TC_MIN_STRING_SIZE, TC_MAX_STRING_SIZE,
	  TC_DEFAULT_STRING_SIZE },
	{ "MAXMAPENTRIES", LIMIT(max_map_entries), 1, INT_MAX, TC_DEFAULT_WRAP_SIZE },
	{ "MAXNESTING", LIMIT(max_nesting), 1, TC_MAX_NESTING, 10 },
	{ "MAXBACKTRACE", LIMIT(max_backtrace), 1, TC_MAX_DEPTH, TC_DEFAULT_DEPTH },
	{ "MAXERRORS", LIMIT(max_errors), 0, U32_MAX, 0 },
	{ "MAXSKIPPED", LIMIT(max_skipped), 0, U32_MAX, TC_DEFAULT_SKIPPED },
};

/* These tune parts of SystemTap's runtime that have no counterpart here. */
static const char *const ignored_defines[] = {
	"STP_*",      "DEBUG_*",      "MAXTRYLOCK",	"TRYLOCKDELAY",	  "MINSTACKSPACE",
	"MAXUPROBES", "KRETACTIVE",   "INTERRUPTIBLE",	"MAPHASHBIAS",	  "TASK_FINDER_*",
	"STAPCONF_*", "MAXUPROBES_*", "MAXSTRINGLEN_*", "KERNEL_RELOC_*",
};

/* Returns the value of NAME=VALUE, or NULL for a bare NAME. */
static const char *split(struct translation *t, const char *option, const char **ret_name)
{
	size_t length = strcspn(option, "=");

	*ret_name = arena_strndup(&t->arena, option, length);
	return option[length] ? option + length + 1 : NULL;
}

static bool read_number(const char *text, s64 *ret)
{
	char *end;

	errno = 0;
	*ret = (s64)strtoull(text, &end, 0);
	return *text && !*end && !errno;
}

static bool read_in_range(struct translation *t, const char *name, const char *value, s64 least,
			  s64 most, s64 *ret)
{
	if (value && read_number(value, ret) && *ret >= least && *ret <= most)
		return true;
	report_error(t, NULL, "-D %s needs a number from %lld to %lld, not '%s'", name, least, most,
		     value ?: "");
	return false;
}

static bool script_has(const struct translation *t, const char *text)
{
	return t->request->script &&
	       memmem(t->request->script, t->request->script_size, text, strlen(text));
}

static void warn_unless_harmless(struct translation *t, const char *name)
{
	struct nearest nearest = { .wanted = name };
	const char *quoted = arena_printf(&t->arena, "\"%s\"", name);

	for (size_t i = 0; i < ARRAY_SIZE(ignored_defines); i++) {
		if (!fnmatch(ignored_defines[i], name, 0))
			return;
	}
	if (script_has(t, quoted) || (script_has(t, "%{") && script_has(t, name)))
		return;
	for (size_t i = 0; i < ARRAY_SIZE(limits); i++)
		nearest_offer(&nearest, limits[i].name);
	report_warning(t, NULL, "-D %s has no effect%s", name, did_you_mean(t, &nearest));
}

static void read_define(struct translation *t, const char *option)
{
	struct tc_limits *to = &t->program->limits;
	const char *name, *value = split(t, option, &name);
	s64 number;

	if (!strcmp(name, "STP_MAXMEMORY")) {
		if (read_in_range(t, name, value, 1, U32_MAX, &number))
			to->memory_max = number << 10;
		return;
	}
	if (!strcmp(name, "HIST_WIDTH")) {
		if (read_in_range(t, name, value, 1, TC_MAX_BAR_WIDTH, &number))
			t->program->histogram_style.bar_width = number;
		return;
	}
	if (!strcmp(name, "HIST_ELISION")) {
		if (!read_in_range(t, name, value, INT_MIN, 127, &number))
			return;
		t->program->histogram_style.has_elision = true;
		t->program->histogram_style.elision = max_t(s64, number, -1);
		return;
	}
	for (const struct limit *limit = limits; limit < limits + ARRAY_SIZE(limits); limit++) {
		if (strcmp(limit->name, name) != 0)
			continue;
		if (read_in_range(t, name, value, limit->least, limit->most, &number))
			*(u32 *)((char *)to + limit->offset) = number;
		return;
	}
	warn_unless_harmless(t, name);
}

void read_limits(struct translation *t)
{
	struct tc_limits *to = &t->program->limits;

	if (t->request->compatible && fnmatch("[0-9]*", t->request->compatible, 0))
		report_error(t, NULL, "--compatible takes a version, such as %s, not '%s'",
			     SYSTEMTAP_VERSION, t->request->compatible);
	if (t->request->suppress_handler_errors)
		to->max_errors = to->max_skipped = U32_MAX;
	if (t->request->suppress_time_limits) {
		if (!t->request->guru)
			report_error(t, NULL, "--suppress-time-limits needs guru mode (-g)");
		to->max_action = to->max_action_interruptible = U32_MAX;
	}
	VEC_FOR_EACH(option, &t->request->defines)
		read_define(t, *option);
}

static void set_global(struct translation *t, struct variable *global, const char *value)
{
	s64 number;

	if (global->key_count || global->aggregate_at) {
		report_error(t, NULL, "-G cannot set '%s', which is an %s", global->name,
			     global->key_count ? "array" : "aggregate");
	} else if (global->value.type == TYPE_STRING) {
		global->initial = node_string(t, global->at, value);
	} else if (read_number(value, &number)) {
		global->initial = node_number(t, global->at, number);
	} else {
		report_error(t, NULL, "-G %s needs a number, not '%s'", global->name, value);
		report_note(t, global->value.why ?: global->at, "it is a long because of this");
	}
}

static void read_global(struct translation *t, const char *option)
{
	struct nearest nearest = {};
	const char *value = split(t, option, &nearest.wanted);
	struct name *name = name_of(t, nearest.wanted);
	bool is_declared = !strcmp(name->text, NAMESPACES_GLOBAL);

	if (!value) {
		report_error(t, NULL, "-G takes NAME=VALUE, not '%s'", option);
		return;
	}
	if (!is_declared)
		library_load(t, name, DEFINES_GLOBAL);
	for (const struct definition *global = name->definitions; global; global = global->next) {
		is_declared |= global->kind == DEFINES_GLOBAL;
		if (global->variable)
			set_global(t, global->variable, value);
	}
	if (is_declared)
		return;
	library_offer_names(t, DEFINES_GLOBAL, &nearest);
	report_error(t, NULL, "-G names '%s', but there is no such global%s", name->text,
		     did_you_mean(t, &nearest));
}

void set_globals(struct translation *t)
{
	VEC_FOR_EACH(option, &t->request->globals)
		read_global(t, *option);
}

static struct node *time_zone_constant(struct translation *t, const struct location *at,
				       const char *name)
{
	time_t now = time(NULL);
	struct tm local;

	if (strncmp(name, "TZ_", 3) != 0 || !localtime_r(&now, &local))
		return NULL;
	if (!strcmp(name, "TZ_NAME"))
		return node_string(t, at, arena_strdup(&t->arena, local.tm_zone));
	return !strcmp(name, "TZ_SECONDS_WEST") ? node_number(t, at, -local.tm_gmtoff) : NULL;
}

static u32 usual_value(const struct translation *t, const struct limit *limit)
{
	u32 max_action = t->program->limits.max_action ?: TC_DEFAULT_ACTIONS;

	if (limit->offset == LIMIT(max_action_interruptible))
		return tc_default_interruptible_actions(max_action);
	return limit->usual;
}

/* Of the kernel that the script is for. arm64 has three. */
static s64 page_size(struct translation *t, const struct location *at)
{
	const struct target_system *system = t->host->system;
	AUTO(buffer_release) struct buffer config = {};

	if (!system || target_system_is_running(system))
		return sysconf(_SC_PAGESIZE);
	if (strcmp(request_architecture(t->request), "arm64") != 0)
		return 4 << 10;
	if (!target_system_read_config(system, system->kernel.release, &config))
		report_error(t, at, "there is no /boot/config-%s, which gives the size of a page",
			     system->kernel.release);
	if (strstr(buffer_text(&config), "CONFIG_ARM64_64K_PAGES=y"))
		return 64 << 10;
	return strstr(buffer_text(&config), "CONFIG_ARM64_16K_PAGES=y") ? 16 << 10 : 4 << 10;
}

struct node *constant_named(struct translation *t, const struct location *at, const char *name)
{
	const string_list *defines = &t->request->defines;
	s64 number;

	for (size_t i = defines->count; i--;) {
		const char *defined, *value = split(t, defines->items[i], &defined) ?: "1";

		if (!strcmp(defined, name))
			return read_number(value, &number) ? node_number(t, at, number) :
							     node_string(t, at, value);
	}
	for (size_t i = 0; i < ARRAY_SIZE(limits); i++) {
		if (!strcmp(limits[i].name, name))
			return node_number(t, at, usual_value(t, &limits[i]));
	}
	if (!strcmp(name, "PAGE_SIZE"))
		return node_number(t, at, page_size(t, at));
	if (!strcmp(name, "CLIENT_PID"))
		return node_number(t, at, t->request->client_pid);
	if (!strcmp(name, "BITS_PER_LONG"))
		return node_number(t, at, 64);
	if (!strcmp(name, "CHAR_MIN"))
		return node_number(t, at, probe_kernel_char_is_signed(t->probes) ? SCHAR_MIN : 0);
	if (!strcmp(name, "STP_SKIP_BADVARS"))
		return node_number(t, at, t->request->skip_bad_variables);
	return read_number(name, &number) ? node_number(t, at, number) :
					    time_zone_constant(t, at, name);
}
