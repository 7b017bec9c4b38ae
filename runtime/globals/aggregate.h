/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Aggregates. Each lane adds to a tc_stat of its own, and a reader combines them. */
#pragma once

#include "runtime/exec/state.h"

/* The tc_stats of one scalar or one element, to be gone through once. Pass it by value. */
struct tc_parts {
	struct tc_lane *lane; /* is charged */
	const struct tc_variable *variable;
	const struct tc_cell *cell, *lower_cell;
	const struct tc_variable *lower; /* of a scalar */
	u32 lanes_left;
};

/* A scalar, or the element that lane->values name, in both layers. */
struct tc_parts tc_parts_of(struct tc_lane *lane, const struct tc_variable *variable);

static inline struct tc_parts tc_parts_of_element(struct tc_lane *lane,
						  const struct tc_variable *array,
						  const struct tc_element *element)
{
	return (struct tc_parts){ .lane = lane, .variable = array, .cell = element->value.cells };
}

/* The next that is not empty, or NULL. */
const struct tc_stat *tc_parts_next(struct tc_parts *parts);
/* Raises an error and returns true if there are no samples. */
bool tc_parts_refuse_empty(struct tc_lane *lane, struct tc_parts parts, const char *extractor);

s64 tc_element_extract(struct tc_lane *lane, const struct tc_variable *array,
		       const struct tc_element *element, enum tc_extractor which);

/* These need the exclusive lock. */
void tc_stat_reset(struct tc_lane *lane, const struct tc_variable *variable, struct tc_stat *stat);
/* Gives `to` the samples of `from`, which is left empty. */
void tc_stat_move(struct tc_lane *lane, const struct tc_variable *variable, struct tc_stat *to,
		  struct tc_stat *from);
void tc_cells_unhash(struct tc_lane *lane, struct tc_variable *array, struct tc_element *element);
/* They are in no table that is still used. */
void tc_cells_free(struct tc_lane *lane, const struct tc_variable *array,
		   struct tc_element *element);
/* Gives `to` the samples of `from`. If they are the same, follows a change of its hash or layer. */
void tc_cells_move(struct tc_lane *lane, struct tc_variable *to_array, struct tc_element *to,
		   struct tc_variable *from_array, struct tc_element *from);

/* For lowered code, which itself adds to a scalar that is_plain_stat. */
void tc_scalar_sample(struct tc_lane *lane, struct tc_variable *scalar, s64 value);
void tc_scalar_reset(struct tc_lane *lane, struct tc_variable *scalar);
void tc_array_sample(struct tc_lane *lane, struct tc_variable *array, s64 value);
/* For an array whose only key is a long or a stack. */
void tc_array_sample_by_word(struct tc_lane *lane, struct tc_variable *array, s64 value, u64 word);
s64 tc_extract(struct tc_lane *lane, struct tc_variable *variable, u64 which);

/* As the language divides: the divisor is not 0, and S64_MIN / -1 wraps. */
s64 tc_divide(s64 dividend, s64 divisor);
s64 tc_modulo(s64 dividend, s64 divisor);

/* A counter's extremes are known beforehand, so no sample has to look at them. */
static inline struct tc_stat tc_empty_stat(const struct tc_variable *variable)
{
	if (variable->is_counter)
		return (struct tc_stat){ .min = variable->only_sample,
					 .max = variable->only_sample };
	return (struct tc_stat){ .min = S64_MAX, .max = S64_MIN };
}
