// SPDX-License-Identifier: GPL-2.0-or-later
/* The order of the passes. Their code is in script/. */
#include "translator/translate.h"

#include "base/cleanup.h"
#include "translator/listing.h"
#include "translator/probes/binary/binary.h"
#include "translator/request/progress.h"
#include "translator/script/analysis/analysis.h"
#include "translator/script/bind/handlers.h"
#include "translator/script/bind/options.h"
#include "translator/script/emit/generate.h"
#include "translator/script/ir/print.h"
#include "translator/script/library/library.h"
#include "translator/script/lower/lower.h"
#include "translator/script/parse/parse.h"

struct progress {
	enum pass pass;
	struct pass_clock start;
};

/* NULL after an error. */
static struct source *script_source(struct translation *t, const char *name, const char *text,
				    size_t size)
{
	if (size <= MAX_SOURCE_SIZE)
		return source_new(&t->arena, name, SOURCE_SCRIPT, text, size);
	report_error(t, NULL, "%s is larger than %d MiB", name, MAX_SOURCE_SIZE >> 20);
	return NULL;
}

static void parse_source(struct translation *t, struct source *source, definition_list *to)
{
	if (source) {
		struct location whole = source_whole(source);

		parse_definitions(t, &whole, to);
	}
}

static void parse_scripts(struct translation *t, struct source *script, definition_list *to)
{
	parse_source(t, script, to);
	VEC_FOR_EACH(text, &t->request->extra_scripts)
		parse_source(t, script_source(t, "<input>", *text, strlen(*text)), to);
	if (!t->diagnostics.errors)
		library_add(t, to);
}

static void optimize(struct translation *t)
{
	fold_constants(t);
	program_drop_unreachable(t->program);
	/* The second time finds what only the conditions and functions that went were reading. */
	if (prune_unused(t))
		prune_unused(t);
}

static bool has_failed(const struct translation *t)
{
	return t->diagnostics.errors;
}

static void elaborate(struct translation *t, const definition_list *script)
{
	bind_probes(t);
	if (has_failed(t))
		return;
	analyse_usage(t);
	warn_of_unused(t, script);
	/* As in SystemTap, what is never used need not have the right types. */
	if (!t->request->unoptimized)
		prune_unused(t);
	infer_types(t);
	if (has_failed(t))
		return;
	set_globals(t);
	if (!t->request->hides_unread_globals)
		display_unread_globals(t, script);
	if (has_failed(t))
		return;
	program_drop_unreachable(t->program);
	if (!t->request->unoptimized)
		optimize(t);
	drop_unreadable_copies(t);
	report_deferred_errors(t);
	if (!t->program->has_probes)
		report_error(t, NULL, "the script has no probes, or none with a match");
}

static void print_lowered(struct translation *t, const struct embedded_c *c, struct buffer *to)
{
	print_program(to, t->program, true);
	if (c->pieces.count)
		embedded_c_write_source(c, &t->request->defines, "companion", to);
}

static const char *counted(struct translation *t, size_t count, const char *noun)
{
	return arena_printf(&t->arena, "%zu %s%s", count, noun, count == 1 ? "" : "s");
}

static const char *describe_pass(struct translation *t, enum pass pass)
{
	const struct program *program = t->program;
	size_t functions = 0;

	if (pass == PASS_PARSE)
		return arena_printf(&t->arena, "parsed user script and %zu library scripts",
				    t->library->files.count);
	if (pass != PASS_ELABORATE)
		return pass == PASS_LOWER ? "translated to handlers" : "compiled to bytecode";
	VEC_FOR_EACH(routine, &program->routines)
		functions += !(*routine)->is_handler;
	return arena_printf(&t->arena, "analyzed script: %s, %s, %s, %s",
			    counted(t, program->sites.count, "probe"),
			    counted(t, functions, "function"),
			    counted(t, program->c_blocks.count, "embed"),
			    counted(t, program->globals.count, "global"));
}

/* Says what stap would. Returns whether the pass has succeeded. */
static bool end_pass(struct translation *t, struct progress *progress)
{
	const struct translate_request *request = t->request;
	struct buffer *to = t->diagnostics.text;
	enum pass pass = progress->pass++;

	if (!request->called_as_stap)
		return !has_failed(t);
	if (request->verbose_passes & PASS_BIT(pass))
		progress_add_end(to, pass, describe_pass(t, pass), &progress->start);
	if (has_failed(t) && !request->listing)
		progress_add_failure(to, pass);
	progress->start = pass_clock_now();
	return !has_failed(t);
}

static void lower(struct translation *t, struct embedded_c *c)
{
	lower_embedded_c(t, c);
	if (has_failed(t))
		return;
	add_entry_value_savers(t);
	split_entry_handlers(t);
	add_guards(t);
	redirect_existing_processes(t);
	find_stack_values(t);
	normalize_stack_keys(t);
}

static void run_passes(struct translation *t, struct translate_result *ret)
{
	const struct translate_request *request = t->request;
	struct source *source = script_source(t, request->script_name ?: "<input>",
					      request->script ?: "", request->script_size);
	definition_list script = {};
	struct progress progress = { PASS_PARSE, pass_clock_now() };
	struct embedded_c c;

	read_limits(t);
	library_open(t);
	parse_scripts(t, request->listing ? NULL : source, &script);
	if (!end_pass(t, &progress))
		return;
	if (request->listing) {
		print_listing(t, source, &ret->output);
		end_pass(t, &progress);
		return;
	}
	if (request->last_pass == PASS_PARSE)
		return print_definitions(t, &ret->output, &script);

	elaborate(t, &script);
	if (!end_pass(t, &progress))
		return;
	if (request->last_pass == PASS_ELABORATE)
		return print_program(&ret->output, t->program, request->verbosity);

	lower(t, &c);
	if (!end_pass(t, &progress))
		return;
	if (request->last_pass == PASS_LOWER)
		return print_lowered(t, &c, &ret->output);

	if (c.pieces.count)
		embedded_c_serialize(&c, &ret->embedded_c);
	ret->bundle = generate_bundle(t);
	end_pass(t, &progress);
	if (ret->bundle && request->last_pass == PASS_GENERATE) {
		buffer_printf(&ret->output, "%zu bytes of bytecode for %zu site%s\n",
			      ret->bundle->image_size, ret->bundle->sites.count,
			      ret->bundle->sites.count == 1 ? "" : "s");
		bundle_free(MOVE(ret->bundle));
	}
}

int translate(const struct translate_request *request, const struct translate_host *host,
	      struct translate_result *ret)
{
	AUTO(translation_release) struct translation t;

	*ret = (struct translate_result){};
	translation_init(&t, request, host, &ret->diagnostics);
	run_passes(&t, ret);

	string_list warnings = probes_warnings(t.probes);
	VEC_FOR_EACH(warning, &warnings)
		report_warning(&t, NULL, "%s", *warning);
	probes_list_wanted_debug_files(t.probes, &ret->wanted);
	if (!has_failed(&t))
		return 0;
	if (t.diagnostics.errors <= t.misses_of_files)
		ret->lacks |= LACKS_FILE;
	if (t.awaits_module)
		ret->lacks |= LACKS_MODULE;
	bundle_free(MOVE(ret->bundle));
	return -EINVAL;
}

void translate_result_release(struct translate_result *result)
{
	bundle_free(MOVE(result->bundle));
	buffer_release(&result->embedded_c);
	buffer_release(&result->wanted);
	buffer_release(&result->output);
	buffer_release(&result->diagnostics);
}
