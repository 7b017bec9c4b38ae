/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Probe points in, sites out; and the target variables at those sites, as small expression trees.
 *
 * Everything that is returned belongs to the struct probes and lasts as long. Functions that can
 * fail return a negative errno and a message that names no script position.
 */
#pragma once

#include "translator/translate.h"

struct probes;
struct fetch;
struct probe_scope; /* what can be seen from one site */
struct probe_value; /* a variable, or a part of one, that has not been read yet */
struct probe_type;  /* one type of one object is always the same pointer */

/* Cheap: nothing is opened until it is needed. Both arguments must outlive the result. */
struct probes *probes_new(const struct translate_request *request,
			  const struct translate_host *host);
void probes_free(struct probes *probes);
/* What the user should know, such as that a debug file is of another build. */
string_list probes_warnings(struct probes *probes);
/* Appends the struct build_id of each object whose DWARF was needed, and could not be loaded. */
void probes_list_wanted_debug_files(struct probes *probes, struct buffer *to);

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
	bool is_dispensable;
	bool shows_pc; /* the script names a place in code, whose address stap would tell */
	const char *marker_point; /* as in pn(), were there no alias; or NULL */
};

/* Appends the address of a match that shows_pc, as `stap -v -L` has it. */
void probe_print_pc(const struct probe_match *match, struct buffer *to);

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

/*
 * Fills ret either way. Returns 0 if something matched, -ESRCH if no family has points of this
 * shape, -EINVAL if an argument is malformed, and otherwise -ENOENT.
 */
int probes_resolve(struct probes *probes, const struct point_component *components, size_t count,
		   struct probe_matches *ret, struct error *error);

/* Appends a line for each shape of probe point, such as `kernel.function(string).return`. */
void probes_list_shapes(struct buffer *to);

/* Fetch trees. Equal trees are the same pointer, so sites can be compared to share a handler. */

enum fetch_kind {
	FETCH_CONSTANT, /* number */
	FETCH_OPERAND,	/* the caller's expression of that number; it may occur many times */
	FETCH_CALL, /* the built-in `builtin` of host.def, on whichever of left and right are set */
	FETCH_BINARY, /* left `op` right */
	FETCH_KEPT,   /* what the keeper of that number saw in the call whose frame is at left */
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
struct probe_keeper {
	struct probe_match match;
	const struct fetch *frame, *value;
};

const struct probe_keeper *probes_keeper(struct probes *probes, s64 number);

const struct fetch *fetch_constant(struct probes *probes, s64 number);
const struct fetch *fetch_operand(struct probes *probes, u32 number);

/*
 * Target variables. Start from a value, apply members and indexes, and end with probe_read(),
 * probe_address(), probe_write() or probe_print(). @defined is whether all those steps succeed.
 */

/* The scope of begin, end and error probes, and of functions: it has no variables. */
struct probe_scope *probes_empty_scope(struct probes *probes);

/* $name; the name comes without its `$`. At a return site, a global is read at the entry. */
int probe_variable(struct probe_scope *scope, const char *name, const struct probe_value **ret,
		   struct error *error);
/* The same, but a global is as it is when the handler runs. */
int probe_variable_now(struct probe_scope *scope, const char *name, const struct probe_value **ret,
		       struct error *error);
/* @enum("name"[, "module"]) */
int probe_enumerator(struct probe_scope *scope, const char *name, const char *module,
		     const struct probe_value **ret, struct error *error);
/* @var("name[@file]"[, "module"]); module may be NULL. */
int probe_global(struct probe_scope *scope, const char *name, const char *module,
		 const struct probe_value **ret, struct error *error);
/* @cast(pointer, "type"[, "module"]); module may be NULL, which means the scope's object. */
int probe_cast(struct probe_scope *scope, const struct fetch *pointer, const char *type,
	       const char *module, const struct probe_value **ret, struct error *error);
/* An integer of the script's that is known to have a type, as in `p = $file; p->f_pos`. */
const struct probe_value *probe_typed(struct probes *probes, const struct fetch *integer,
				      const struct probe_type *type);

int probe_member(const struct probe_value *value, const char *name, const struct probe_value **ret,
		 struct error *error);
int probe_index(const struct probe_value *value, const struct fetch *index,
		const struct probe_value **ret, struct error *error);

/*
 * Whether the value comes from a parameter at a return site. Its trees are then for the entry
 * handler: treat the whole expression as if it stood in @entry().
 */
bool probe_value_is_from_entry(const struct probe_value *value);
/* The scope for what stands in @entry(); NULL if this is not a return site's. */
struct probe_scope *probe_entry_scope(struct probe_scope *scope);

struct probe_integer {
	const struct fetch *fetch;
	const struct probe_type *type; /* for probe_typed(), if it is a pointer; else NULL */
};

int probe_read(const struct probe_value *value, struct probe_integer *ret, struct error *error);
int probe_address(const struct probe_value *value, struct probe_integer *ret, struct error *error);

struct probe_enumerator {
	const char *name;
	s64 value;
	size_t position;
};

/* In ascending order. Of several names for a value, only the first is there. */
struct probe_enumerators {
	VEC(struct probe_enumerator) all;
};

/* Those of the value's type or, after probe_cast(), of the type that was named. */
int probe_enumerators_of(const struct probe_value *value, const struct probe_enumerators **ret,
			 struct error *error);

/* A call of the built-in, on whichever of the three are set. */
struct probe_store {
	const char *builtin;
	const struct fetch *place, *size, *word;
};

/* How to make the value `bits`. */
int probe_write(const struct probe_value *value, const struct fetch *bits, struct probe_store *ret,
		struct error *error);

/*
 * A string is made of pieces: each is its text and then, unless format is NULL,
 * sprintf(format, fetch). With a string_reader the formatted part is instead that built-in's result
 * for (fetch, string_limit), quoted; or the address, if no string can be read there.
 */
struct probe_piece {
	const char *text;
	const char *format;
	const struct fetch *fetch;
	const char *string_reader;
	u32 string_limit;
	/*
	 * Unless 0, so many pieces from this one are one variable, and "ERROR" if reading any
	 * fails. Elsewhere "?" stands for the formatted part.
	 */
	u32 span;
};

struct probe_text {
	VEC(struct probe_piece) pieces;
	bool is_from_entry; /* as probe_value_is_from_entry() */
};

/* $x$ (depth 1) and $x$$ (depth 2). */
int probe_print(const struct probe_value *value, u32 depth, struct probe_text *ret,
		struct error *error);
/*
 * $$parms, $$locals, $$vars, $$return, $$name and $$provider. The name comes without any `$`;
 * depth counts those after it.
 */
int probe_print_group(struct probe_scope *scope, const char *name, u32 depth,
		      struct probe_text *ret, struct error *error);

/* For -L: appends " $name:type" for each variable that can be read. */
void probe_list_variables(struct probe_scope *scope, struct buffer *to);
