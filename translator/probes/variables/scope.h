/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The variables that can be seen from a site. They are worked out when a script first names one. */
#pragma once

#include "translator/probes/abi/convention.h"
#include "translator/probes/debuginfo/entries.h"
#include "translator/probes/variables/variables.h"

enum variable_role { ROLE_PARAMETER = 1 << 0, ROLE_LOCAL = 1 << 1, ROLE_RESULT = 1 << 2 };

struct variable {
	const char *name;
	const char *other_name; /* or NULL */
	enum variable_role role;
	const struct probe_type *type;
	struct location location;
	const char *problem; /* why it has no location; or NULL */
	Dwarf_Die die;	     /* its addr is NULL unless DWARF says where it is */
};

struct probe_scope {
	struct probes *probes;
	struct binary *binary; /* or NULL */
	void (*load)(struct probe_scope *scope);
	bool is_loaded;
	VEC(struct variable) variables; /* of two with one name, the later hides the earlier */
	const char *missing_reason;	/* why some may be missing; or NULL */
	const char *name, *provider;	/* for $$name and $$provider; or NULL */

	bool is_in_syscall; /* the arguments are in the registers that the user left */
	bool is_return;
	bool is_optional_copy;	   /* see probe_match.is_optional_copy */
	bool has_user_registers;   /* the site is in the kernel, but register() means the task's */
	struct probe_scope *entry; /* at a return site, for the parameters */
	struct probe_scope *frame; /* at a marker, for the variables of its function */

	/* What load() goes by. */
	bool has_address;
	struct object_address address;
	bool is_first_instruction, is_ftrace;
	bool is_statement; /* it stands for a line, which may follow others at that address */
	bool is_named;	   /* by the script, with no wildcard */
	const struct symbol *symbol; /* of the function around the address; or NULL */
	struct instance instance;
	u32 pid; /* these two as in struct query */
	bool with_descendants;
	const char *arguments; /* a marker's */
	u32 btf_id;	       /* a tracepoint's prototype */

	enum convention_kind convention;   /* that fits the parameters, at a first instruction */
	struct frame_layout *frame_layout; /* frame_base.c's */
};

struct probe_scope *scope_new(struct probes *probes, struct binary *binary,
			      void (*load)(struct probe_scope *scope));
/* Has no variables, and gives that reason. */
struct probe_scope *scope_of_unknown_function(struct probes *probes, bool is_return,
					      const char *missing_reason);
struct probe_scope *scope_load(struct probe_scope *scope);
void scope_add(struct probe_scope *scope, struct variable variable);
const struct probe_value *variable_value(const struct variable *variable);
const struct probe_type *long_type(struct probes *probes);
/*
 * The last argument of @var or @cast: "kernel", a module, a path, or a program or library by its
 * name alone. NULL and "" mean the scope's own object.
 */
int scope_binary_named(struct probe_scope *scope, const char *name, struct binary **ret,
		       struct error *error);

/* match.c */

struct probe_match match_new(enum tc_site_kind kind, const char *point, const char *function,
			     struct probe_scope *scope);
/* symbol holds the address, and may be NULL except in a module. */
void match_set_address(struct probe_match *match, struct binary *binary,
		       struct object_address address, const struct symbol *symbol);
/* entries_of_function(), for a scope at a first instruction. */
struct entry_points scope_function_entries(const struct probe_scope *scope,
					   struct object_address site);

/* address.c */

/* Where something of binary's is at run time. Returns NULL, or why that cannot be known. */
const char *scope_address(struct probe_scope *scope, struct binary *binary,
			  struct object_address address, const struct fetch **ret);
/* As scope_address(), for an address in binary's DWARF. */
const char *scope_dwarf_address(struct probe_scope *scope, struct binary *binary, u64 address,
				const struct fetch **ret);
/* The same for this CPU's copy of a per-CPU variable, and for this thread's block of binary's. */
const char *scope_per_cpu_address(struct probe_scope *scope, const struct fetch *offset,
				  const struct fetch **ret);
const char *scope_thread_block(struct probe_scope *scope, struct binary *binary,
			       const struct fetch **ret);
/* The kernel's own, by its offset in the per-CPU template. */
const char *kernel_per_cpu_address(struct probe_scope *scope, u64 offset, const struct fetch **ret);

/* cast.c: the object that a compiler makes of headers, such as "<sys/time.h>". */
int header_binary(struct probes *probes, const char *headers, struct binary **ret,
		  struct error *error);

/* enumerator.c: the one of that name that a loaded scope can see; or NULL. */
const struct probe_value *enumerator_in_scope(struct probe_scope *scope, const char *name);

/* entry_value.c */
/* That of the first instruction of the function around user's address; or NULL. */
struct probe_scope *entry_value_scope(const struct probe_scope *user);
/*
 * Has a site there save value. The result reads it in the call whose CFA is frame. Returns NULL, or
 * why there can be no such site.
 */
const char *entry_value_save(struct probe_scope *scope, const struct fetch *value,
			     const struct fetch *frame, const struct fetch **ret);
/* The registers that are loaded before the site of a scope at a first instruction is reached. */
u64 registers_clobbered_before_site(const struct probe_scope *scope);

/* global.c */
/* -ESRCH, with no message, if there is no such variable. file is a glob, or NULL. */
int global_find(struct probe_scope *scope, struct binary *binary, const char *name,
		const char *file, const struct probe_value **ret, struct error *error);
/* @var("name", "kallsyms"): only the address of a kernel symbol. */
int global_from_kallsyms(struct probe_scope *scope, const char *name,
			 const struct probe_value **ret, struct error *error);

/* frame.c and result.c: the values of load() for sites in functions. */

void load_frame(struct probe_scope *scope);
void load_result(struct probe_scope *scope);
/* Finds the scope's instance, unless BTF gives a prototype. Sets its lack if there is neither. */
bool frame_find_description(struct probe_scope *scope, const struct btf_type **ret_prototype);
/* For a message: the lines at which a variable that has a problem can be read; or "". */
const char *frame_where_readable(const struct probe_scope *scope, const struct variable *variable);

/* location.c */

/* Of a variable of binary's, at the scope's address. Returns NULL, or why it has none. */
const char *location_of_die(struct probe_scope *scope, struct binary *binary, Dwarf_Die *die,
			    struct location *ret);
/* The same at a first instruction. Registers as the prologue will leave them are operands. */
const char *location_before_prologue(struct probe_scope *scope, Dwarf_Die *die,
				     struct location *ret);
/* The first addresses after the scope's at which it gets a new location. Returns how many. */
size_t location_later_starts(struct probe_scope *scope, Dwarf_Die *die, struct object_address *ret,
			     size_t room);

/* current.c: each gives NULL if the kernel's types are not known. */

/* members is a path such as "mm->start_code". */
const struct fetch *fetch_member(struct probes *probes, const struct fetch *pointer,
				 const char *type, const char *members);
const struct fetch *fetch_current(struct probes *probes, const char *members);
/* Whether the running task has executed the program that the script gives that name. */
const struct fetch *fetch_runs_program(struct binary *program, const char *name);
/* Whether it is the target or one of its descendants; NULL if there is no target. */
const struct fetch *fetch_is_traced(struct probes *probes);
