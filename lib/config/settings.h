/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What can be set on any trace: in a config's [Trace] section, or by `attach --property`. */
#pragma once

#include "base/nearest.h"
#include "translator/translate.h"
#include "uapi/tracectl.h"

#define DEFAULT_BACKGROUND_CPU_BUDGET_PPM 10000
#define DEFAULT_FLIGHT_RECORDER_SIZE (1U << 20)

struct trace_settings {
	bool is_background;
	/* Each KEY=VALUE that was accepted, in order. Settings are sent and stored in this form. */
	string_list assignments;

	u32 cpu_budget_ppm;	   /* of all the machine's CPU time; 0 for no budget */
	u64 memory_max;		   /* bytes; 0 leaves the limit to the script */
	const char *unit;	   /* with its suffix; or NULL */
	const char *control_group; /* from the hierarchy's root, with a leading slash; or NULL */
	u32 log_rate;		   /* entries a second; 0 for the default */
	u64 flight_recorder;	   /* bytes of output to keep; 0 writes output at once */
	bool metrics;
	const char *bundle; /* an absolute path, or NULL */
};

struct trace_settings trace_settings_default(bool is_background);
/*
 * An empty value restores the default. Texts are copied to the arena. Returns -ENOENT for an
 * unknown key, and -EINVAL for a bad value.
 */
int trace_settings_set(struct trace_settings *settings, struct arena *arena, const char *key,
		       const char *value, struct error *error);
/* The same, for "KEY=VALUE". */
int trace_settings_assign(struct trace_settings *settings, struct arena *arena,
			  const char *assignment, struct error *error);
/* Refuses settings that exclude each other. It comes last, since an assignment can undo another. */
int trace_settings_check(const struct trace_settings *settings, struct error *error);
/* The defaults, then each assignment, then the check. */
int trace_settings_from_list(const string_list *assignments, bool is_background,
			     struct arena *arena, struct trace_settings *ret, struct error *error);
bool trace_settings_has_key(const char *key);
void trace_settings_offer_keys(struct nearest *nearest);

int trace_name_check(const char *name, struct error *error);

/* By enum tc_kernel_unwinder. */
extern const char *const kernel_unwinder_names[TC_UNWINDER_NATIVE + 1];
bool kernel_unwinder_from_name(const char *name, u32 *ret);
