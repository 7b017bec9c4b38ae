/* SPDX-License-Identifier: GPL-2.0-or-later */
/* DWARF expressions, evaluated into fetch trees. */
#pragma once

#include "translator/probes/variables/scope.h"

struct evaluation {
	struct probe_scope *scope;
	struct binary *binary;
	Dwarf_Attribute *attribute; /* NULL for an expression from the CFI */
	/*
	 * The scope is at a function's first instruction, and the expression may mean registers as
	 * the prologue leaves them. Each that it does is then given as the operand of that number.
	 */
	bool is_before_prologue;
	bool is_for_whole_function; /* it is in no list */
	bool is_no_pointer;	    /* by its type or its size */
	u32 nesting;
};

/* Each returns NULL, or why there is no value. */

const char *expression_evaluate(const struct evaluation *evaluation, const Dwarf_Op *ops,
				size_t count, const struct fetch **ret);
/* A word of the register with that DWARF number. Only a vector register has a second. */
const char *expression_register(const struct evaluation *evaluation, u64 number, u32 word,
				const struct fetch **ret);

/* False unless it is DW_OP_regx or one of its short forms. */
bool operation_is_register(const Dwarf_Op *op, u64 *ret_number);
