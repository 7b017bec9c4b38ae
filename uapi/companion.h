/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Between the module and a companion: a module that holds one script's embedded C. A companion
 * registers its functions by exporting a struct tc_companion under its own name. It links to
 * nothing of ours, so it can be built without the module, and outlives a swap of it.
 *
 * Bundles hold companions, so the module goes on serving each version that was ever released.
 */
#pragma once

#define TC_COMPANION_VERSION 1
#define TC_COMPANION_PREFIX "tracectl_c_"
#define TC_COMPANION_NAME_SIZE (sizeof(TC_COMPANION_PREFIX) + 24) /* hex digits follow */

#define TC_CALL_RESULT 0
#define TC_CALL_FIRST_VARIABLE 1
#define TC_CALL_MAX_VALUES 129

#ifdef __KERNEL__
#include <linux/types.h>

#define TC_CALL_ERROR_SIZE 256
#define TC_CALL_TEXT_SIZE 4096

enum tc_call_output { TC_CALL_TEXT, TC_CALL_WARNING, TC_CALL_ERROR };

/* Both are always usable, so no mistake about a type can turn a number into an address. */
struct tc_call_value {
	s64 number;
	char *string; /* of string_size bytes */
};

/* One lane's. Scripts know it as CONTEXT, and the first fields by SystemTap's names. */
struct tc_call {
	const char *last_error;	       /* set to fail */
	struct pt_regs *kregs, *uregs; /* at most one is set: the probe's */
	int user_mode_p;
	const char *probe_point;

	bool has_declined; /* STAP_NEXT */
	struct tc_call_value *values;
	char *error_buffer, *text_buffer;
	void (*output)(struct tc_call *call, enum tc_call_output kind, const char *text);
};

/* Runs under RCU with preemption off, and with interrupts off but in begin, end and error. */
typedef void tc_call_function(struct tc_call *call);

struct tc_companion {
	u32 version;
	struct module *owner;
	tc_call_function *const *functions;
	u32 function_count;
	u32 value_count; /* the most that a function uses */
	u32 string_size;
};
#endif
