/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The types that a script's passes share with translator/probes/. kinds/resolve.h turns probe
 * points into sites, and variables/variables.h the target variables there into fetch trees.
 *
 * Everything that is returned belongs to the struct probes and lasts as long. Functions that can
 * fail return a negative errno and a message that names no script position.
 */
#pragma once

#include "translator/bundle/bundle.h"
#include "translator/request/host.h"
#include "translator/request/request.h"

struct probes;
struct fetch;
struct probe_scope; /* what can be seen from one site */
struct probe_value; /* a variable, or a part of one, that has not been read yet */
struct probe_type;  /* one type of one object is always the same pointer */

/* Cheap: nothing is opened until it is needed. Both arguments must outlive the result. */
struct probes *probes_new(const struct translate_request *request,
			  const struct translate_host *host);
void probes_free(struct probes *probes);
/* A file that guards ask for by its key. It needs a TC_SITE_PROGRAM. */
struct probe_program {
	const struct bundle_target *target;
	u64 key;
};

typedef VEC(struct probe_program) probe_programs;

probe_programs probes_programs(const struct probes *probes);

/* Probe points. */

enum point_argument { POINT_BARE, POINT_STRING, POINT_NUMBER };

struct point_component {
	const char *name; /* may hold `*` and `**` */
	enum point_argument argument;
	const char *string;
	s64 number;
};

struct probe_match {
	/*
	 * Left to the caller: handler, entry_handler and target. TC_TEXT_NAME starts as a copy of
	 * TC_TEXT_POINT.
	 */
	struct bundle_site site;
	const struct bundle_target *target; /* one pointer for each object; or NULL */
	struct probe_scope *scope;
	/*
	 * If set, the handler starts with `if (!guard) next`; so does the entry handler. Its
	 * operands are the return addresses on the stack, from the probed function's own outwards.
	 */
	const struct fetch *guard;
	/*
	 * An inlined copy of a kernel function that is probed in its own code too. Only debug info
	 * shows it, so it is left out rather than fail a script that works without.
	 */
	bool is_optional_copy;
	bool shows_pc; /* the script names an instruction, whose address stap would tell */
	const char *marker_point; /* as in pn(), were there no alias; or NULL */
};

#define PROBE_MAX_CALLERS 8

struct probe_matches {
	VEC(struct probe_match) found;
	/* For the bundle, whether or not anything was found. */
	const char *module_pattern;
	/* With -ENOENT: whole probe points that do exist, nearest first. */
	string_list suggestions;
	/*
	 * With -ENOENT: the point names a module that is neither loaded nor installed. Unless the
	 * point is optional, warn with the message and compile the handler in this scope, with no
	 * site, so that the image is the same when the module comes.
	 */
	struct probe_scope *awaited;
	bool lacks_file; /* with -ENOENT: the point names a file that is not there */
};

/* Fetch trees. Equal trees are the same pointer, so sites can be compared to share a handler. */

enum fetch_kind {
	FETCH_CONSTANT, /* number */
	FETCH_OPERAND,	/* the caller's expression of that number; it may occur many times */
	FETCH_CALL, /* the built-in `builtin` of host.def, on whichever of left and right are set */
	FETCH_BINARY,	   /* left `op` right */
	FETCH_ENTRY_VALUE, /* what saver `number` stored for the frame at left */
};

/* As in the script language. Sign extension is a pair of shifts. */
enum fetch_op {
	FETCH_ADD,
	FETCH_SUBTRACT,
	FETCH_MULTIPLY,
	FETCH_DIVIDE,
	FETCH_MODULO,
	FETCH_AND,
	FETCH_OR,
	FETCH_XOR,
	FETCH_SHIFT_LEFT,
	FETCH_SHIFT_RIGHT,	    /* >> */
	FETCH_SHIFT_RIGHT_UNSIGNED, /* >>> */
	FETCH_EQUAL,
	FETCH_LESS,
	FETCH_LOGICAL_AND, /* && */
};

/* Its value is always an integer. */
struct fetch {
	enum fetch_kind kind;
	enum fetch_op op;
	s64 number;
	const char *builtin;
	const struct fetch *left, *right;
};

/* A site at a function's entry that has to note `value` under `frame`. */
struct entry_value_saver {
	struct probe_match match;
	const struct fetch *frame, *value;
};

const struct entry_value_saver *probes_saver(struct probes *probes, s64 number);

const struct fetch *fetch_constant(struct probes *probes, s64 number);
const struct fetch *fetch_operand(struct probes *probes, u32 number);

struct probe_enumerator {
	const char *name;
	s64 value;
	size_t position;
};

/* In ascending order. Of several names for a value, only the first is there. */
struct probe_enumerators {
	VEC(struct probe_enumerator) all;
};
