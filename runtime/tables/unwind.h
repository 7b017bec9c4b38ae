/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The unwind table: CFI compiled into sorted fixed rows that share rules.
 *
 *	struct tc_unwind_table
 *	struct tc_rule rules[rule_count]	rule 0 is "no information"
 *	u32 index[block_count + 1]		the first row at or after each block's start
 *	struct tc_row rows[row_count]
 *
 * Block b covers the object-relative addresses from base + (b << block_shift). A row holds until
 * the next one, across blocks. The table has no information outside its blocks or before row 0.
 */
#pragma once

#include "runtime/platform.h"

#define TC_UNWIND_MAGIC 0x31574e55 /* "UNW1" */

enum tc_machine { TC_MACHINE_X86_64, TC_MACHINE_I386, TC_MACHINE_ARM64, TC_MACHINE_COUNT };

/*
 * A walk follows three registers from frame to frame; the rest are known only where the program
 * was interrupted. The auxiliary one is there because ld.so's lazy binding keeps its frame in it.
 */
struct tc_machine_registers {
	u8 sp, fp, aux; /* DWARF numbers */
	u8 word_size;
};

static inline struct tc_machine_registers tc_machine_registers(enum tc_machine machine)
{
	switch (machine) {
	case TC_MACHINE_I386:
		return (struct tc_machine_registers){ .sp = 4, .fp = 5, .aux = 3, .word_size = 4 };
	case TC_MACHINE_ARM64:
		return (struct tc_machine_registers){
			.sp = 31, .fp = 29, .aux = 19, .word_size = 8
		};
	default:
		return (struct tc_machine_registers){ .sp = 7, .fp = 6, .aux = 3, .word_size = 8 };
	}
}

/* The canonical frame address, which is the caller's stack pointer. */
enum tc_cfa_kind {
	TC_CFA_NONE,	    /* no CFI covers the address */
	TC_CFA_REGISTER,    /* cfa_register + cfa_offset */
	TC_CFA_LOADED,	    /* *(cfa_register + cfa_offset) + cfa_addend */
	TC_CFA_UNSUPPORTED, /* there is CFI, but no rule can express it */
	TC_CFA_INDEXED,	    /* as TC_CFA_LOADED, with cfa_index * cfa_scale added to the address */
	TC_CFA_KIND_COUNT
};

/* Where the caller's value of a register is. Bases are this frame's values. */
enum tc_save_kind {
	TC_SAVE_SAME,
	TC_SAVE_UNDEFINED, /* for the return address: the outermost frame */
	TC_SAVE_AT_CFA,	   /* in memory at the base plus the offset */
	TC_SAVE_AT_SP,
	TC_SAVE_AT_FP,
	TC_SAVE_IN_REGISTER, /* the offset is a DWARF register number */
	TC_SAVE_UNSUPPORTED,
	TC_SAVE_KIND_COUNT
};

enum tc_rule_flag {
	TC_RULE_SIGNAL = 1 << 0, /* the caller was interrupted, and a sigcontext holds its state */
	TC_RULE_SIGNED_RETURN = 1 << 1,	   /* the return address carries an authentication code */
	TC_RULE_FROM_DEBUG_FRAME = 1 << 2, /* rather than .eh_frame */
	TC_RULE_FROM_CODE = 1 << 3,	   /* from the instructions, which have no CFI */
	TC_RULE_GO_ROOT = 1 << 4, /* the outermost frame in Go, although its CFI names a caller */
};

/* The largest value of cfa_index that is believed. */
#define TC_MAX_CFA_INDEX 0xffff

struct tc_rule {
	s32 cfa_offset;
	s16 cfa_addend;
	s16 ra_offset, fp_offset, aux_offset;
	u8 cfa_kind, cfa_register;
	u8 ra_kind, fp_kind, aux_kind;
	u8 flags;
	u8 cfa_index, cfa_scale;
};

struct tc_row {
	u16 start; /* from the start of its block */
	u16 rule;
};

struct tc_unwind_table {
	u32 magic;
	u8 machine;
	u8 block_shift; /* 4 to 16 */
	u16 reserved;
	u32 base;
	u32 rule_count, block_count, row_count;
	struct tc_rule rules[];
};

static_assert(sizeof(struct tc_rule) == 20 && sizeof(struct tc_unwind_table) == 24, "fixed format");

/* Returns NULL if lookups in these size bytes are safe, and else what is wrong. May sleep. */
const char *tc_unwind_table_check(const void *data, size_t size);

static inline const u32 *tc_unwind_index(const struct tc_unwind_table *table)
{
	return (const u32 *)(table->rules + table->rule_count);
}

static inline const struct tc_row *tc_unwind_rows(const struct tc_unwind_table *table)
{
	return (const struct tc_row *)(tc_unwind_index(table) + table->block_count + 1);
}

/* The rule at an object-relative address in a checked table; rule 0 where there is none. */
static inline const struct tc_rule *tc_unwind_find(const struct tc_unwind_table *table, u32 address)
{
	const struct tc_row *rows = tc_unwind_rows(table);
	u32 block = (address - table->base) >> table->block_shift;
	u32 within = address - table->base - (block << table->block_shift);
	u32 low, high;

	if (address < table->base || block >= table->block_count)
		return table->rules;

	low = tc_unwind_index(table)[block];
	high = tc_unwind_index(table)[block + 1];
	while (low < high) {
		u32 middle = (low + high) / 2;

		if (rows[middle].start <= within)
			low = middle + 1;
		else
			high = middle;
	}
	return low ? &table->rules[rows[low - 1].rule] : table->rules;
}
