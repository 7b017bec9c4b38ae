// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Target variables, @cast, @var, @enum and @entry. Resolving one depends on the parsed expression
 * and the site alone, so that the same question can be put to another site without binding
 * anything.
 */
#include "translator/script/bind/binder.h"
#include "translator/script/ir/fold.h"

struct answer {
	struct translation *t;
	const struct site_question *question;
	struct probe_scope *scope;
	const struct probe_type *root_type; /* where the root is a value of the script's */

	int err;
	struct error error;
	const struct node *culprit;
	VEC(const struct node *) operands; /* as parsed */
	bool is_text, is_from_entry;
	struct probe_integer integer;
	struct probe_text text;
	struct probe_store store;
	const struct probe_enumerators *names; /* for the integer; or NULL */
};

static bool is_target_root(const struct node *node)
{
	return node->kind == NODE_TARGET || node->kind == NODE_GROUP || node_takes_module(node);
}

static bool is_assignment(const struct node *expression)
{
	return expression->kind == NODE_ASSIGN || expression->kind == NODE_UPDATE;
}

static const struct fetch *add_operand(struct answer *answer, const struct node *parsed)
{
	if (parsed->kind == NODE_NUMBER)
		return fetch_constant(answer->t->probes, parsed->number);
	T_PUSH(answer->t, &answer->operands, parsed);
	return fetch_operand(answer->t->probes, answer->operands.count - 1);
}

static int resolve_root(struct answer *answer, const struct node *root,
			const struct probe_value **ret)
{
	struct error *error = &answer->error;

	answer->culprit = root;
	if (root->kind == NODE_ENUM_NAME && root != answer->question->expression)
		return error_set(error, -EINVAL, "@enumname gives a string");
	switch (root->kind) {
	case NODE_TARGET:
		return (is_assignment(answer->question->expression) ?
				probe_variable_now :
				probe_variable)(answer->scope, root->text, ret, error);
	case NODE_AT_VAR:
		return probe_global(answer->scope, root->text, root->module, ret, error);
	case NODE_ENUM:
		return probe_enumerator(answer->scope, root->text, root->module, ret, error);
	case NODE_CAST:
	case NODE_ENUM_NAME:
		return probe_cast(answer->scope, add_operand(answer, root->children[0]), root->text,
				  root->module, ret, error);
	default:
		if (!answer->root_type && answer->question->expression->kind == NODE_ENUM_NAME)
			return error_set(
				error, -EINVAL,
				"this has no C type; name one, as in @enumname(x, \"TYPE\")");
		if (!answer->root_type)
			return error_set(
				error, -EINVAL,
				"this is not known to be a pointer; give its type with @cast");
		*ret = probe_typed(answer->t->probes, add_operand(answer, root), answer->root_type);
		return 0;
	}
}

static int resolve_lvalue(struct answer *answer, const struct node *node,
			  const struct probe_value **ret)
{
	if (node == answer->question->root)
		return resolve_root(answer, node, ret);

	int err = resolve_lvalue(answer, node->children[0], ret);
	if (err)
		return err;
	answer->culprit = node;
	if (node->kind == NODE_MEMBER)
		return probe_member(*ret, node->text, ret, &answer->error);
	if (node->count != 2)
		return error_set(&answer->error, -EINVAL, "a C array takes one index in each []");
	return probe_index(*ret, add_operand(answer, node->children[1]), ret, &answer->error);
}

static const struct node *lvalue_of(const struct node *expression)
{
	bool is_wrapped = expression->kind == NODE_ADDRESS || expression->kind == NODE_PRETTY ||
			  (expression->kind == NODE_ENUM_NAME && !expression->text) ||
			  is_assignment(expression);

	return is_wrapped ? expression->children[0] : expression;
}

static int resolve_store(struct answer *answer, const struct probe_value *value)
{
	const struct fetch *bits = fetch_operand(answer->t->probes, answer->operands.count);

	if (answer->is_from_entry)
		return error_set(
			&answer->error, -EINVAL,
			"in a return probe a parameter is a copy from the call; to write through a pointer, keep it in a variable first");
	return probe_write(value, bits, &answer->store, &answer->error) ?:
		       probe_read(value, &answer->integer, &answer->error);
}

static int resolve(struct answer *answer)
{
	const struct node *expression = answer->question->expression,
			  *lvalue = lvalue_of(expression);
	u32 depth = expression->kind == NODE_PRETTY ? expression->number : 0;
	const struct probe_value *value = NULL;
	int err;

	answer->culprit = expression;
	if (expression->kind == NODE_ENTRY) {
		if (answer->question->at_entry || probe_entry_scope(answer->scope))
			return 0;
		return error_set(&answer->error, -EINVAL, "@entry is for .return probes");
	}
	if (lvalue->kind == NODE_GROUP && (lvalue == expression || depth)) {
		answer->is_text = true;
		err = probe_print_group(answer->scope, lvalue->text, depth, &answer->text,
					&answer->error);
		answer->is_from_entry = !err && answer->text.is_from_entry;
		return err;
	}

	err = resolve_lvalue(answer, lvalue, &value);
	if (err)
		return err;
	answer->is_from_entry = probe_value_is_from_entry(value);
	answer->is_text = depth;
	if (depth)
		return probe_print(value, depth, &answer->text, &answer->error);
	if (is_assignment(expression))
		return resolve_store(answer, value);
	if (expression->kind == NODE_ENUM_NAME)
		return probe_enumerators_of(value, &answer->names, &answer->error) ?:
			       probe_read(value, &answer->integer, &answer->error);
	if (expression->kind == NODE_ADDRESS)
		return probe_address(value, &answer->integer, &answer->error);
	return probe_read(value, &answer->integer, &answer->error);
}

static void add_optional_text(struct buffer *to, const char *text)
{
	buffer_add(to, text ?: "\1", strlen(text ?: "\1") + 1);
}

void answer_question(struct translation *t, const struct site_question *question,
		     struct probe_scope *scope, struct buffer *to)
{
	struct answer answer = {
		.t = t,
		.question = question,
		.scope = question->at_entry ? probe_entry_scope(scope) : scope,
	};

	if (!answer.scope || resolve(&answer)) {
		buffer_add_text(to, "-");
		return;
	}
	buffer_add_text(to, answer.is_from_entry ? "e" : "+");
	buffer_add(to, &answer.integer, sizeof(answer.integer));
	buffer_add(to, &answer.store, sizeof(answer.store));
	buffer_add(to, (const void *)&answer.names, sizeof(const struct probe_enumerators *));
	VEC_FOR_EACH(piece, &answer.text.pieces) {
		add_optional_text(to, piece->text);
		add_optional_text(to, piece->format);
		add_optional_text(to, piece->string_reader);
		buffer_add(to, (const void *)&piece->fetch, sizeof(const struct fetch *));
		buffer_add(to, &piece->string_limit, sizeof(piece->string_limit));
		buffer_add(to, &piece->span, sizeof(piece->span));
	}
}

/* In the tapset's functions, types and globals are the kernel's wherever they are called from. */
static bool depends_on_site(const struct binder *b, const struct node *root)
{
	if (node_takes_module(root))
		return !b->function || b->file->origin != SOURCE_TAPSET;
	return root->kind == NODE_ENTRY || is_target_root(root);
}

static void ask(struct binder *b, const struct site_question *question, struct answer *answer)
{
	answer->t = b->t;
	answer->question = question;
	answer->scope = probes_empty_scope(b->t->probes);
	if (depends_on_site(b, question->root)) {
		answer->scope = b->context->scope;
		T_PUSH(b->t, b->context->questions, *question);
		limit_sharing(b->routine, SHARED_IN_CONTEXT);
	}
	answer->err = resolve(answer);
}

static struct binder binder_at_entry(const struct binder *b)
{
	struct context *context = b->context;
	struct binder inner = *b;

	if (!context->entry) {
		struct routine *handler = context->handler;

		handler->entry =
			routine_new(b->t, arena_printf(&b->t->arena, "entry of %s", handler->name),
				    handler->at);
		handler->entry->is_handler = true;
		handler->entry->guard = handler->guard;
		handler->entry->returns = handler;
		context->entry = T_NEW(b->t, struct context);
		*context->entry = (struct context){
			.scope = probe_entry_scope(context->scope),
			.point = context->point,
			.site_kind = context->site_kind == TC_SITE_USER_RETURN ?
					     TC_SITE_USER_ADDRESS :
					     TC_SITE_KERNEL_ENTRY,
			.handler = handler->entry,
			.probe_body = context->probe_body,
			.questions = context->questions,
			.is_entry = true,
		};
	}
	inner.context = context->entry;
	inner.routine = context->entry->handler;
	inner.locals = &context->entry->locals;
	return inner;
}

static struct node *saved_at_entry(const struct binder *entry, struct node *value)
{
	struct node *node = NODE(entry->t, NODE_ENTRY, value->at, value);

	node->routine = entry->routine;
	node->pointee = value->pointee;
	return node;
}

static struct node *deferred_error_of(struct binder *b, const struct answer *answer,
				      enum deferred_error deferred_error)
{
	return bind_deferred_error(b, answer->culprit, deferred_error,
				   arena_strdup(&b->t->arena, answer->error.message));
}

struct node *bind_entry(struct binder *b, const struct node *parsed)
{
	struct site_question question = { parsed, parsed, b->context->is_entry };
	struct answer *answer = xzalloc(sizeof(*answer));

	ask(b, &question, answer);

	struct node *deferred_error =
		answer->err ? deferred_error_of(b, answer, DEFERRED_OTHER) : NULL;
	free(answer);
	if (deferred_error || b->context->is_entry)
		return deferred_error ?: bind_node(b, parsed->children[0]);

	struct binder entry = binder_at_entry(b);
	struct node *value = bind_node(&entry, parsed->children[0]);
	b->decisions = entry.decisions;
	return constant_result(value) == value ? value : saved_at_entry(&entry, value);
}

/* A fetch tree may name an operand many times, so each is evaluated once, before it. */
static struct node *express(struct binder *b, const struct answer *answer, struct node *bound_root)
{
	struct translation *t = b->t;
	const struct location *at = bound_location(b, answer->question->expression);
	size_t count = answer->operands.count;
	struct node **lets = arena_alloc(&t->arena, (2 * count + 1) * sizeof(struct node *));
	struct node **operands = lets + count, *node;

	for (size_t i = 0; i < count; i++) {
		struct node *value =
			!i && bound_root ? bound_root : bind_node(b, answer->operands.items[i]);

		lets[i] = node_let(t, at, arena_printf(&t->arena, "__operand%zu", i), value);
		operands[i] = node_variable(t, at, lets[i]->variable, 0);
	}
	if (answer->store.builtin) {
		node = bind_store(b, answer->question->expression, answer->integer.fetch,
				  &answer->store, operands, count);
	} else if (answer->is_text) {
		node = expand_text(t, at, &answer->text, operands);
	} else {
		node = expand_fetch(t, at, answer->integer.fetch, operands);
		if (t->request->skip_bad_variables && node->kind != NODE_NUMBER)
			node = NODE(t, NODE_FALLBACK, at, node, node_number(t, at, 0));
		if (answer->names)
			node = expand_enumerator_name(t, at, answer->names, node);
	}
	while (count--) {
		lets[count]->children[1] = node;
		node = lets[count];
	}
	node->pointee = answer->names ? NULL : answer->integer.type;
	return node;
}

static struct node *bind_answer(struct binder *b, const struct answer *answer,
				struct node *bound_root)
{
	if (answer->err)
		return deferred_error_of(b, answer,
					 is_assignment(answer->question->expression) ?
						 DEFERRED_SIDE_EFFECT :
						 DEFERRED_BAD_VARIABLE);
	if (!answer->is_from_entry || b->context->is_entry)
		return express(b, answer, bound_root);

	struct binder entry = binder_at_entry(b);
	return saved_at_entry(&entry, express(&entry, answer, bound_root));
}

struct node *bind_target(struct binder *b, const struct node *parsed)
{
	struct site_question question = { parsed, lvalue_of(parsed), b->context->is_entry };
	struct node *bound_root = NULL;

	while (question.root->kind == NODE_MEMBER ||
	       (question.root->kind == NODE_INDEX && !is_array_element(b, question.root)))
		question.root = question.root->children[0];
	if (!b->locals)
		return bind_error(b, parsed, "a probe's condition can read only globals");
	if (is_procfs_value(b, is_assignment(parsed) ? parsed->children[0] : parsed))
		return bind_procfs_value(b, parsed);
	if (!is_target_root(question.root)) {
		bound_root = bind_node(b, question.root);
		if (bound_root->kind == NODE_DEFERRED_ERROR && is_assignment(parsed))
			bound_root->number = DEFERRED_SIDE_EFFECT;
		if (bound_root->kind == NODE_DEFERRED_ERROR)
			return bound_root;
	}

	/* On the heap, since it is large and this recurses. */
	struct answer *answer = xzalloc(sizeof(*answer));
	answer->root_type = bound_root ? bound_root->pointee : NULL;
	ask(b, &question, answer);

	struct node *node = bind_answer(b, answer, bound_root);
	free(answer);
	return node;
}
