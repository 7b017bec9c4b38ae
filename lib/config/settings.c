// SPDX-License-Identifier: GPL-2.0-or-later
#include "lib/config/settings.h"

#include <string.h>

#include "lib/config/value.h"

#define MIN_MEMORY (64ULL << 10)
#define MAX_MEMORY (1ULL << 40)
#define MAX_LOG_RATE 1000000
#define MIN_FLIGHT_RECORDER (4U << 10)
#define MAX_FLIGHT_RECORDER (1U << 30)
#define MAX_UNIT_NAME 255
#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_.-@"
#define UNIT_CHARACTERS NAME_CHARACTERS ":\\"

/* The value is not empty, and lives in the arena. */
typedef bool setting_parser(const char *value, struct arena *arena, void *field);

static bool parse_cpu_budget(const char *value, struct arena *arena, void *field)
{
	u64 ppm = 0;

	if (strcmp(value, "infinity") != 0 && strcmp(value, "0") != 0 &&
	    (!value_parse_percent(value, &ppm) || ppm > 100ULL * PPM_PER_PERCENT))
		return false;
	*(u32 *)field = ppm;
	return true;
}

static bool parse_size_between(const char *value, u64 low, u64 high, u64 *field)
{
	u64 size;

	if (!value_parse_size(value, &size) || size < low || size > high)
		return false;
	*field = size;
	return true;
}

static bool parse_memory_max(const char *value, struct arena *arena, void *field)
{
	return parse_size_between(value, MIN_MEMORY, MAX_MEMORY, field);
}

/* Only these kinds of unit have processes, or group them. As for systemctl, a bare name is a
 * service's. */
static bool parse_unit(const char *value, struct arena *arena, void *field)
{
	static const char *const with_processes[] = { ".service", ".scope", ".slice", ".socket",
						      ".mount",	  ".swap",  ".target" };
	static const char *const without[] = { ".timer", ".path", ".device", ".automount" };
	const char *suffix = strrchr(value, '.') ?: "";
	bool has_suffix = false;

	for (size_t i = 0; i < ARRAY_SIZE(without); i++)
		if (!strcmp(suffix, without[i]))
			return false;
	for (size_t i = 0; i < ARRAY_SIZE(with_processes); i++)
		has_suffix |= !strcmp(suffix, with_processes[i]);
	if (!has_suffix)
		value = arena_printf(arena, "%s.service", value);
	if (*value == '.' || value[strspn(value, UNIT_CHARACTERS)] || strlen(value) > MAX_UNIT_NAME)
		return false;
	*(const char **)field = value;
	return true;
}

static bool parse_control_group(const char *value, struct arena *arena, void *field)
{
	const char *mount_point = "/sys/fs/cgroup/";
	char *path = arena_alloc(arena, strlen(value) + 2), *end = path, *rest;

	if (!strncmp(value, mount_point, strlen(mount_point)))
		value += strlen(mount_point);
	for (char *part = strtok_r(arena_strdup(arena, value), "/", &rest); part;
	     part = strtok_r(NULL, "/", &rest)) {
		if (!strcmp(part, ".") || !strcmp(part, ".."))
			return false;
		end = stpcpy(stpcpy(end, "/"), part);
	}
	*(const char **)field = *path ? path : "/";
	return true;
}

static bool parse_log_rate(const char *value, struct arena *arena, void *field)
{
	u64 rate;

	if (!value_parse_count(value, &rate) || !rate || rate > MAX_LOG_RATE)
		return false;
	*(u32 *)field = rate;
	return true;
}

static bool parse_flight_recorder(const char *value, struct arena *arena, void *field)
{
	bool is_on;

	if (!value_parse_boolean(value, &is_on))
		return parse_size_between(value, MIN_FLIGHT_RECORDER, MAX_FLIGHT_RECORDER, field);
	*(u64 *)field = is_on ? DEFAULT_FLIGHT_RECORDER_SIZE : 0;
	return true;
}

static bool parse_flag(const char *value, struct arena *arena, void *field)
{
	return value_parse_boolean(value, field);
}

static bool parse_path(const char *value, struct arena *arena, void *field)
{
	if (*value != '/')
		return false;
	*(const char **)field = value;
	return true;
}

#define FIELD(name) \
	offsetof(struct trace_settings, name), sizeof(((struct trace_settings *)NULL)->name)

static const struct setting {
	const char *key;
	setting_parser *parse;
	size_t offset, size;
	const char *takes;
} table[] = {
	{ "CPUBudget", parse_cpu_budget, FIELD(cpu_budget_ppm),
	  "a share of the machine's CPU time up to 100%, such as 0.5%, or infinity" },
	{ "MemoryMax", parse_memory_max, FIELD(memory_max), "a size from 64K to 1T, such as 16M" },
	{ "Unit", parse_unit, FIELD(unit), "the name of a unit that has processes" },
	{ "ControlGroup", parse_control_group, FIELD(control_group),
	  "a control group's path without . or .., such as /system.slice" },
	{ "LogRate", parse_log_rate, FIELD(log_rate), "from 1 to 1000000 entries a second" },
	{ "FlightRecorder", parse_flight_recorder, FIELD(flight_recorder),
	  "yes, no or a size from 4K to 1G" },
	{ "Metrics", parse_flag, FIELD(metrics), "yes or no" },
	{ "Bundle", parse_path, FIELD(bundle), "an absolute path" },
};

struct trace_settings trace_settings_default(bool is_background)
{
	return (struct trace_settings){
		.is_background = is_background,
		.cpu_budget_ppm = is_background ? DEFAULT_BACKGROUND_CPU_BUDGET_PPM : 0,
	};
}

void trace_settings_offer_keys(struct nearest *nearest)
{
	for (size_t i = 0; i < ARRAY_SIZE(table); i++)
		nearest_offer(nearest, table[i].key);
}

static const struct setting *setting_of(const char *key)
{
	for (size_t i = 0; i < ARRAY_SIZE(table); i++)
		if (!strcmp(table[i].key, key))
			return &table[i];
	return NULL;
}

bool trace_settings_has_key(const char *key)
{
	return setting_of(key);
}

static int refuse_key(const char *key, struct error *error)
{
	struct nearest nearest = { .wanted = key };

	trace_settings_offer_keys(&nearest);
	if (nearest.best)
		return error_set(error, -ENOENT, "unknown setting '%s'; did you mean '%s'?", key,
				 nearest.best);
	return error_set(error, -ENOENT, "unknown setting '%s'; see tracectl.conf(5)", key);
}

int trace_settings_set(struct trace_settings *settings, struct arena *arena, const char *key,
		       const char *value, struct error *error)
{
	const struct trace_settings defaults = trace_settings_default(settings->is_background);
	const struct setting *setting = setting_of(key);

	if (!setting)
		return refuse_key(key, error);

	void *field = (char *)settings + setting->offset;
	if (!*value)
		memcpy(field, (const char *)&defaults + setting->offset, setting->size);
	else if (!setting->parse(arena_strdup(arena, value), arena, field))
		return error_set(error, -EINVAL, "%s takes %s, not '%s'", key, setting->takes,
				 value);
	VEC_PUSH_IN(arena, &settings->assignments, arena_printf(arena, "%s=%s", key, value));
	return 0;
}

int trace_settings_assign(struct trace_settings *settings, struct arena *arena,
			  const char *assignment, struct error *error)
{
	const char *sign = strchr(assignment, '=');

	if (!sign)
		return error_set(error, -EINVAL, "'%s' is not of the form KEY=VALUE", assignment);
	return trace_settings_set(settings, arena,
				  arena_strndup(arena, assignment, sign - assignment), sign + 1,
				  error);
}

int trace_settings_check(const struct trace_settings *settings, struct error *error)
{
	if (settings->unit && settings->control_group)
		return error_set(error, -EINVAL, "a trace takes Unit= or ControlGroup=, not both");
	return 0;
}

int trace_settings_from_list(const string_list *assignments, bool is_background,
			     struct arena *arena, struct trace_settings *ret, struct error *error)
{
	struct trace_settings settings = trace_settings_default(is_background);

	VEC_FOR_EACH(assignment, assignments) {
		int err = trace_settings_assign(&settings, arena, *assignment, error);

		if (err)
			return err;
	}
	if (trace_settings_check(&settings, error))
		return -EINVAL;
	*ret = settings;
	return 0;
}

int trace_name_check(const char *name, struct error *error)
{
	if (*name && *name != '-' && strlen(name) < TC_MAX_NAME &&
	    !name[strspn(name, NAME_CHARACTERS)])
		return 0;
	return error_set(error, -EINVAL,
			 "'%s' is no name for a trace: use up to %d letters, digits and \"_.-@\"",
			 name, TC_MAX_NAME - 1);
}

const char *const kernel_unwinder_names[] = {
	[TC_UNWINDER_AUTO] = "auto",
	[TC_UNWINDER_DWARF] = "dwarf",
	[TC_UNWINDER_NATIVE] = "native",
};

bool kernel_unwinder_from_name(const char *name, u32 *ret)
{
	for (u32 i = 0; i < ARRAY_SIZE(kernel_unwinder_names); i++) {
		if (!strcmp(kernel_unwinder_names[i], name)) {
			*ret = i;
			return true;
		}
	}
	return false;
}
