// SPDX-License-Identifier: GPL-2.0-or-later
/* `<<<`, extractors and histograms. Their uses decide what each aggregate keeps. */
#include "translator/script/bind/binder.h"

enum { MAX_VARIANCE_SHIFT = 62 };

/* An error only if it is not optimised away, as in SystemTap; or NULL. */
static struct node *refuse_local(struct binder *b, const struct node *parsed)
{
	const char *why =
		parsed->kind == NODE_NAME ? why_not_global(b, parsed, "an aggregate") : NULL;

	return why ? bind_deferred_error(b, parsed, DEFERRED_OTHER, why) : NULL;
}

/* NULL after an error. */
static struct node *bind_aggregate(struct binder *b, const struct node *parsed)
{
	if (parsed->kind != NODE_NAME && !is_array_element(b, parsed)) {
		bind_error(b, parsed, "expected an aggregate: a global, or an array's element");
		return NULL;
	}

	const struct node *deferred_error = refuse_local(b, parsed);
	if (deferred_error) {
		bind_error(b, parsed, "%s", deferred_error->text);
		return NULL;
	}

	struct node *node = bind_variable(b, parsed);
	if (node->kind != NODE_VARIABLE)
		return NULL;
	if (node->variable->initial) {
		bind_error(b, parsed, "'%s' has an initial value, and so cannot be an aggregate",
			   node->variable->name);
		return NULL;
	}
	node->variable->aggregate_at = node->variable->aggregate_at ?: node->at;
	return node;
}

/* A node of the parsed one's kind, whose first child is the aggregate; NULL after an error. */
static struct node *bind_operation(struct binder *b, const struct node *parsed, u32 count)
{
	struct node *aggregate = bind_aggregate(b, parsed->children[0]);

	if (!aggregate)
		return NULL;

	struct node *node = node_new(b->t, parsed->kind, bound_location(b, parsed), count);
	node->number = parsed->number;
	node->children[0] = aggregate;
	return node;
}

struct node *bind_sample(struct binder *b, const struct node *parsed)
{
	struct node *deferred_error = refuse_local(b, parsed->children[0]);

	if (deferred_error) {
		struct node *local = bind_variable(b, parsed->children[0]);
		struct node *value =
			node_sequence(b->t, bind_node(b, parsed->children[1]), deferred_error);

		return local->kind == NODE_VARIABLE ? node_assign(b->t, local, value) : local;
	}

	struct node *node = bind_operation(b, parsed, 2);
	if (!node)
		return bind_failed(b, parsed);
	node->children[1] = bind_node(b, parsed->children[1]);
	return node;
}

static void settle_variance(struct binder *b, const struct node *node,
			    const struct node *parsed_shift)
{
	struct variable *aggregate = node->children[0]->variable;
	s64 shift = 0;

	if (parsed_shift && !bind_constant(b, parsed_shift, &shift))
		return;
	aggregate->layout.flags |= TC_GLOBAL_VARIANCE;
	if (shift < 0 || shift > MAX_VARIANCE_SHIFT) {
		report_error(b->t, node->at, "the shift must be from 0 to %d", MAX_VARIANCE_SHIFT);
	} else if (shift && !aggregate->shift_at) {
		aggregate->shift_at = node->at;
		aggregate->layout.variance_shift = shift;
	} else if (shift && aggregate->layout.variance_shift != shift) {
		report_error(b->t, node->at, "'%s' can have only one shift for its variance",
			     aggregate->name);
		report_note(b->t, aggregate->shift_at, "it has another here");
	}
}

struct node *bind_extraction(struct binder *b, const struct node *parsed)
{
	struct node *deferred_error = refuse_local(b, parsed->children[0]);

	if (deferred_error)
		return node_sequence(b->t, bind_variable(b, parsed->children[0]), deferred_error);

	struct node *node = bind_operation(b, parsed, 1);
	if (!node)
		return bind_failed(b, parsed);
	if (node->number == TC_EXTRACT_VARIANCE)
		settle_variance(b, node, parsed->children[1]);
	return node;
}

static bool read_bounds(struct binder *b, const struct node *parsed, struct tc_global *ret)
{
	if (!bind_constant(b, parsed->children[1], &ret->low) ||
	    !bind_constant(b, parsed->children[2], &ret->high) ||
	    !bind_constant(b, parsed->children[3], &ret->step))
		return false;
	if (ret->step <= 0)
		bind_error(b, parsed->children[3], "a histogram's interval must be positive");
	else if (ret->high < ret->low)
		bind_error(b, parsed->children[2], "a histogram cannot stop below its start");
	else if (!tc_histogram_buckets(ret))
		bind_error(b, parsed, "a histogram has at most %d buckets", TC_MAX_BUCKETS);
	return tc_histogram_buckets(ret);
}

struct node *bind_histogram(struct binder *b, const struct node *parsed)
{
	struct node *node = bind_operation(b, parsed, 1);
	struct tc_global wanted = { .histogram = parsed->number };

	if (!node || (wanted.histogram == TC_HISTOGRAM_LINEAR && !read_bounds(b, parsed, &wanted)))
		return bind_failed(b, parsed);

	struct variable *aggregate = node->children[0]->variable;
	struct tc_global *layout = &aggregate->layout;
	if (!aggregate->histogram_at) {
		aggregate->histogram_at = node->at;
		layout->histogram = wanted.histogram;
		layout->low = wanted.low;
		layout->high = wanted.high;
		layout->step = wanted.step;
		layout->style = b->t->program->histogram_style;
	} else if (layout->histogram != wanted.histogram || layout->low != wanted.low ||
		   layout->high != wanted.high || layout->step != wanted.step) {
		report_error(b->t, node->at, "'%s' can have only one histogram", aggregate->name);
		report_note(b->t, aggregate->histogram_at, "it has another here");
	}
	return node;
}

static struct node *bucket_of(struct binder *b, const struct node *parsed_histogram,
			      struct node *index)
{
	struct node *histogram = bind_histogram(b, parsed_histogram);

	if (histogram->kind != NODE_HISTOGRAM)
		return histogram;
	return NODE(b->t, NODE_BUCKET, histogram->at, histogram->children[0], index);
}

struct node *bind_bucket(struct binder *b, const struct node *parsed)
{
	if (parsed->count != 2)
		return bind_error(b, parsed, "a histogram takes one index");
	return bucket_of(b, parsed->children[0], bind_node(b, parsed->children[1]));
}

/* The body of the loop below: key = step, or its mirror image; value = its bucket; the script's. */
static struct node *bind_bucket_body(struct binder *b, const struct node *parsed,
				     struct variable *step, u32 buckets)
{
	struct translation *t = b->t;
	const struct location *at = step->at;
	struct node *body = node_new(t, NODE_BLOCK, at, 3);

	for (u32 i = 0; i < 2; i++) {
		struct node *lvalue =
			bind_node(b, parsed->children[i ? FOREACH_VALUE : FOREACH_KEYS]);
		struct node *index = node_variable(t, at, step, 0);

		if (!lvalue || lvalue->kind != NODE_VARIABLE)
			continue;
		if (parsed->number & TC_DESCENDING)
			index = node_binary(t, at, TOKEN_MINUS, node_number(t, at, buckets - 1),
					    index);
		lvalue->variable->may_go_unread = true;
		body->children[i] = node_assign(
			t, lvalue,
			i ? bucket_of(b, parsed->children[FOREACH_SOURCE], index) : index);
	}
	body->children[2] = bind_node(b, parsed->children[FOREACH_BODY]);
	return body;
}

/* limit = ...; for (step = 0; step < buckets && step < limit; step++) */
struct node *bind_bucket_loop(struct binder *b, const struct node *parsed)
{
	struct translation *t = b->t;
	const struct location *at = bound_location(b, parsed);
	struct node *histogram = bind_histogram(b, parsed->children[FOREACH_SOURCE]);

	if (histogram->kind != NODE_HISTOGRAM)
		return histogram;
	if (parsed->count != FOREACH_KEYS + 1)
		return bind_error(b, parsed, "a histogram takes one index");
	if ((parsed->number & ~TC_DESCENDING) > TC_COLUMN_KEY(0))
		return bind_error(b, parsed, "a histogram's buckets cannot be sorted by value");

	struct variable *aggregate = histogram->children[0]->variable;
	aggregate->read_at = aggregate->read_at ?: at;

	u32 buckets = tc_histogram_buckets(&aggregate->layout);
	struct variable *step = add_local(b, "__step", at), *limit = add_local(b, "__limit", at);
	struct node *most =
		bind_node(b, parsed->children[FOREACH_LIMIT]) ?: node_number(t, at, buckets);
	struct node *condition =
		node_binary(t, at, TOKEN_AND_ALSO,
			    node_binary(t, at, TOKEN_LESS, node_variable(t, at, step, 0),
					node_number(t, at, buckets)),
			    node_binary(t, at, TOKEN_LESS, node_variable(t, at, step, 0),
					node_variable(t, at, limit, 0)));
	struct node *advance =
		NODE(t, NODE_UPDATE, at, node_variable(t, at, step, 0), node_number(t, at, 1));

	advance->op = TOKEN_PLUS;
	return NODE(t, NODE_BLOCK, at, node_assign(t, node_variable(t, at, limit, 0), most),
		    node_assign(t, node_variable(t, at, step, 0), node_number(t, at, 0)),
		    NODE(t, NODE_LOOP, at, condition, bind_bucket_body(b, parsed, step, buckets),
			 advance));
}
