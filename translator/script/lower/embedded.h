/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Embedded C in the tree. translator/companion/ takes it from there. */
#pragma once

#include "translator/companion/embedded_c.h"
#include "translator/script/bind/binder.h"

/* What a bound NODE_EMBEDDED knows of its kids, which folding may turn into constants. */
struct c_call {
	c_variable_list variables;
	bool is_pure;
};

struct node *bind_embedded(struct binder *b, const struct node *parsed);
/* For a NODE_CONST that only the headers know. */
struct node *bind_c_constant(struct binder *b, const struct node *parsed);

/* Turns each NODE_EMBEDDED into calls of built-ins. ret has no pieces if there is none. */
void lower_embedded_c(struct translation *t, struct embedded_c *ret);
