// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/lifecycle/no_hits.h"

#include "daemon/lifecycle/scope.h"
#include "translator/probes/returns/returns.h"

/* The others serve the user or the clock, or run no handler. */
static bool is_event(const struct bundle_site *site)
{
	return site->kind > TC_SITE_TIMER && site->kind != TC_SITE_PROCFS &&
	       site->kind != TC_SITE_COUNTER && site->kind != TC_SITE_PROGRAM;
}

static bool is_in_file(const struct bundle_site *site)
{
	return site->kind == TC_SITE_USER_ADDRESS ||
	       (site->kind == TC_SITE_USER_RETURN && !site_only_follows_calls(site));
}

static bool is_program(const struct bundle_site *site)
{
	return site->kind == TC_SITE_PROGRAM;
}

static const struct bundle_site *find_site(const struct trace *trace,
					   bool (*suits)(const struct bundle_site *site))
{
	VEC_FOR_EACH(site, &trace->bundle->sites)
		if (suits(site))
			return site;
	return NULL;
}

static bool starts_with(const char *text, const char *prefix)
{
	return !strncmp(text, prefix, strlen(prefix));
}

/* Such a site fires in every process, and its handler then asks whether this one is meant. */
static bool has_met_only_others(const struct trace *trace, const struct bundle_site *site,
				bool has_programs)
{
	const char *point = site->texts[TC_TEXT_POINT];
	bool is_user = site->kind == TC_SITE_USER_ADDRESS || site->kind == TC_SITE_USER_RETURN;
	bool names_program = starts_with(point, "process(\"");

	if (has_programs && names_program && (!is_user || strstr(point, "\").library(\"")) &&
	    !(trace->slot.seen & TC_SEEN_PROGRAM))
		return true;
	return !is_user && (names_program || starts_with(point, "process.")) &&
	       trace->slot.needs & TC_NEED_TARGET_SET && trace->spec->request.target_pid &&
	       !(trace->slot.seen & TC_SEEN_MEMBER);
}

/* The sites of one name share an account. One that no site has is of a module that came later. */
static bool counts_hits(const struct trace *trace, const struct tc_probe_stats *account)
{
	bool has_programs = find_site(trace, is_program), is_known = false;

	VEC_FOR_EACH(site, &trace->bundle->sites) {
		if (strncmp(site->texts[TC_TEXT_NAME], account->name, sizeof(account->name) - 1) !=
		    0)
			continue;
		if (is_event(site) && !has_met_only_others(trace, site, has_programs))
			return true;
		is_known = true;
	}
	return !is_known;
}

static bool has_hits(const struct trace *trace, u64 *ret_skipped)
{
	AUTO(buffer_release) struct buffer all = { 0 };

	if (module_slot_accounts(trace->set->module, trace->slot.id, &all))
		return true;
	for (size_t i = 0; i < all.size / sizeof(struct tc_probe_stats); i++) {
		const struct tc_probe_stats *account = (const struct tc_probe_stats *)all.data + i;
		u64 lost = 0;

		for (int loss = 0; loss < TC_LOSS_COUNT; loss++)
			lost += account->lost[loss];
		if (!(account->handled || lost) || !counts_hits(trace, account))
			continue;
		if (account->handled || account->lost[TC_LOSS_RING])
			return true;
		*ret_skipped += lost;
	}
	return false;
}

static const char *file_of(const struct trace *trace, const struct bundle_site *site)
{
	const char *name = trace->bundle->targets.items[site->target].name;
	const struct script_file *file = script_file_find(&trace->files, name);

	return file ? file->path : name;
}

static const char *likely_cause(const struct trace *trace, u64 skipped, struct arena *arena)
{
	const struct bundle_site *in_file = find_site(trace, is_in_file);
	const struct bundle_site *program = find_site(trace, is_program);
	bool has_target = trace->spec->request.target_pid;
	u64 seen = trace->slot.seen;

	if (skipped)
		return arena_printf(arena, "all %llu events were skipped", skipped);
	if (scope_was_empty(trace))
		return arena_printf(arena, "%s had no process", trace_scope(trace));
	if (seen & TC_SEEN_OUTSIDER)
		return arena_printf(arena, "the events happened only outside %s",
				    trace_scope(trace));
	if (in_file && !(seen & TC_SEEN_MAPPING))
		return arena_printf(arena, "%s mapped %s",
				    seen & TC_SEEN_OTHER_MAPPING ?
					    "only processes that are not traced" :
					    "no process",
				    file_of(trace, in_file));
	if (program && !in_file && !(seen & TC_SEEN_PROGRAM))
		return arena_printf(arena, "the events did not happen in a process that ran %s",
				    file_of(trace, program));
	if (in_file)
		return arena_printf(arena, "%s was mapped, but %s did not run the probed code",
				    file_of(trace, in_file),
				    program    ? file_of(trace, program) :
				    has_target ? "the traced processes" :
						 "its processes");
	if (!find_site(trace, is_event))
		return "no module that it probes was loaded";
	return "the events did not happen";
}

void trace_warn_if_no_hits(struct trace *trace)
{
	AUTO(arena_release) struct arena arena = { 0 };
	u64 skipped = 0;

	if (!trace->has_run || trace->spec->options.background ||
	    trace->spec->request.no_warnings || !trace->has_slot ||
	    (!find_site(trace, is_event) && !trace->bundle->module_patterns.count))
		return;
	if (!has_hits(trace, &skipped))
		trace_log(trace, LOG_WARNING, "the trace ended without a hit: %s",
			  likely_cause(trace, skipped, &arena));
}
