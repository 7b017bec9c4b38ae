// SPDX-License-Identifier: GPL-2.0-or-later
/* The last pass: the image, and the bundle around it. */
#include "base/cleanup.h"
#include "runtime/image/image.h"
#include "translator/script/emit/emitter.h"

static void check_slots(struct emitter *e, const struct routine *routine)
{
	size_t words = e->slots[TC_LONG_SLOT].count + e->slots[TC_STACK_SLOT].count;

	if (words + routine->parameters.count > TC_MAX_WORD_SLOTS)
		report_error(e->t, routine->at, "this needs more than %d longs at once",
			     TC_MAX_WORD_SLOTS);
	if (e->slots[TC_STRING_SLOT].count + routine->parameters.count > TC_MAX_STRING_SLOTS)
		report_error(e->t, routine->at, "this needs more than %d strings at once",
			     TC_MAX_STRING_SLOTS);
	if (e->slots[TC_ITERATOR].count > TC_MAX_ITERATORS)
		report_error(e->t, routine->at, "this nests more than %d foreach loops",
			     TC_MAX_ITERATORS);
}

static void emit_routine(struct emitter *e, const struct routine *routine)
{
	struct node *body = routine->body;

	tc_build_select(e->builder, routine->number);
	for (u32 kind = 0; kind < TC_SLOT_KINDS; kind++)
		e->slots[kind].count = 0;
	e->mark = (struct mark){};
	e->exits = (struct exits){ TC_NONE, TC_NONE, TC_NONE, TC_NONE, NOWHERE, TC_NONE };
	/* An error in one of the tapset's functions belongs to its caller. */
	e->error_location = routine->is_handler ? routine->at : NULL;
	for (size_t i = 0; i < routine->parameters.count; i++)
		routine->parameters.items[i]->operand = tc_build_parameter(e->builder, i);
	allocate_locals(e, routine, false);
	if (routine->is_handler && e->t->request->suppress_handler_errors)
		body = NODE(e->t, NODE_TRY, routine->at, body, NULL, NULL);
	emit_statement(e, body);
	check_slots(e, routine);
}

static const char *keep(struct bundle *bundle, const char *text)
{
	return arena_strdup(&bundle->arena, text ?: "");
}

static u32 target_index(struct emitter *e, struct table *targets,
			const struct bundle_target *target)
{
	struct bundle *bundle = e->bundle;

	if (!target)
		return BUNDLE_NO_TARGET;

	u32 *index = table_get(targets, (const void *)&target, sizeof(void *));
	if (!index) {
		struct bundle_target copy = *target;

		copy.name = keep(bundle, target->name);
		copy.build_id = keep(bundle, target->build_id);
		index = T_NEW(e->t, u32);
		*index = bundle->targets.count;
		table_put(targets, (const void *)&target, sizeof(void *), index);
		VEC_PUSH_IN(&bundle->arena, &bundle->targets, copy);
	}
	return *index;
}

/* Only the order of begin, end and error sites matters, and only those have a sequence. */
static int compare_sites(const void *a, const void *b)
{
	const struct site *left = a, *right = b;

	if (left->sequence != right->sequence)
		return left->sequence < right->sequence ? -1 : 1;
	return left->order < right->order ? -1 : 1;
}

/* They run no handler, and borrow that of a site with a guard, and its account. */
static void add_program_sites(struct emitter *e, struct table *targets,
			      const struct bundle_site *guarded)
{
	probe_programs programs = probes_programs(e->t->probes);
	struct bundle_site site = { .kind = TC_SITE_PROGRAM,
				    .handler = guarded->handler,
				    .entry_handler = TC_NO_HANDLER,
				    .symbol = "" };

	memcpy((void *)site.texts, (const void *)guarded->texts, sizeof(site.texts));
	VEC_FOR_EACH(program, &programs) {
		site.target = target_index(e, targets, program->target);
		site.settings.program_key = program->key;
		VEC_PUSH_IN(&e->bundle->arena, &e->bundle->sites, site);
	}
}

static void add_sites(struct emitter *e)
{
	struct program *program = e->t->program;
	struct bundle *bundle = e->bundle;
	struct table targets = {};

	if (program->sites.count)
		qsort(program->sites.items, program->sites.count, sizeof(struct site),
		      compare_sites);
	VEC_FOR_EACH(site, &program->sites) {
		struct bundle_site copy = site->match.site;

		copy.handler = site->handler->number;
		copy.entry_handler =
			site->handler->entry ? site->handler->entry->number : TC_NO_HANDLER;
		copy.target = target_index(e, &targets, site->match.target);
		copy.symbol = keep(bundle, copy.symbol);
		for (u32 i = 0; i < TC_SITE_TEXT_COUNT; i++)
			copy.texts[i] = keep(bundle, copy.texts[i]);
		copy.position = copy.position ? keep(bundle, copy.position) : NULL;
		copy.derivation = copy.derivation ? keep(bundle, copy.derivation) : NULL;
		VEC_PUSH_IN(&bundle->arena, &bundle->sites, copy);
	}
	VEC_FOR_EACH(site, &program->sites) {
		if (!site->match.guard)
			continue;
		add_program_sites(e, &targets, &bundle->sites.items[site - program->sites.items]);
		break;
	}
	table_release(&targets, NULL);
	VEC_FOR_EACH(pattern, &program->module_patterns)
		VEC_PUSH_IN(&bundle->arena, &bundle->module_patterns, keep(bundle, *pattern));
}

static bool is_defined(const struct translate_request *request, const char *name)
{
	size_t length = strlen(name);

	VEC_FOR_EACH(define, &request->defines)
		if (strcspn(*define, "=") == length && !strncmp(*define, name, length))
			return true;
	return false;
}

/* SystemTap keeps the report out of output that a program may be reading. */
static void add_timing(struct bundle *bundle, const struct translate_request *request)
{
	bundle->is_timed = true;
	bundle->times_in_ns = is_defined(request, "STP_TIMING_NSECS");
	bundle->times_to_stderr =
		!request->has_terminal && !is_defined(request, "STP_FORCE_STDOUT_TTY");
}

/* The module would refuse it later, and with less to go on. */
static void add_image(struct emitter *e)
{
	AUTO(buffer_release) struct buffer bytes = {};
	struct bundle *bundle = e->bundle;
	struct tc_image image;
	char why[256] = "it is too large";

	tc_builder_finish(e->builder, &bytes);
	bundle->image = arena_memdup(&bundle->arena, bytes.data, bytes.size);
	bundle->image_size = bytes.size;
	if (bytes.size > TC_MAX_IMAGE_SIZE || tc_image_open(bundle->image, bytes.size, &image) ||
	    tc_image_verify(&image, why, sizeof(why)))
		report_error(e->t, NULL, "the bytecode for this script would be refused: %s", why);
	else
		bundle->needs = tc_image_needs(&image);
}

static void note_presence(struct node *node, void *unused)
{
	if (node->kind == NODE_VARIABLE)
		node->variable->is_present = true;
}

/* A global whose value was folded into the code still belongs in a dump. */
static void add_constant_globals(struct emitter *e)
{
	VEC_FOR_EACH(global, &e->t->program->globals)
		if ((*global)->is_constant && (*global)->initial &&
		    location_in_script((*global)->at) && e->global_count < TC_MAX_GLOBALS)
			global_index(e, *global);
}

struct bundle *generate_bundle(struct translation *t)
{
	struct program *program = t->program;
	struct emitter e = { .t = t, .builder = tc_builder_new(), .bundle = NEW(struct bundle) };

	program_walk(program, note_presence, NULL);
	VEC_FOR_EACH(routine, &program->routines) {
		prepare_routine(t, *routine);
		if ((*routine)->is_handler)
			function_number(&e, *routine);
	}
	for (size_t i = 0; i < e.pending.count; i++)
		emit_routine(&e, e.pending.items[i]);
	add_constant_globals(&e);
	add_sites(&e);
	if (t->request->is_timed)
		add_timing(e.bundle, t->request);
	e.bundle->limits = program->limits;
	e.bundle->prints_lines = program->prints_lines;
	if (!t->diagnostics.errors)
		add_image(&e);

	tc_builder_free(e.builder);
	table_release(&e.positions, NULL);
	table_release(&e.lines, NULL);
	table_release(&e.regexes, NULL);
	if (t->diagnostics.errors)
		bundle_free(MOVE(e.bundle));
	return e.bundle;
}
