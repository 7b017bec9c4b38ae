// SPDX-License-Identifier: GPL-2.0-or-later
/* A site, with the scope that its handler is bound in. */
#include "translator/probes/variables/scope.h"

struct probe_match match_new(enum tc_site_kind kind, const char *point, const char *function,
			     struct probe_scope *scope)
{
	return (struct probe_match){
		.site = { .kind = kind,
			  .entry_handler = TC_NO_HANDLER,
			  .target = BUNDLE_NO_TARGET,
			  .symbol = "",
			  .texts = { [TC_TEXT_POINT] = point,
				     [TC_TEXT_NAME] = point,
				     [TC_TEXT_FUNCTION] = function,
				     [TC_TEXT_MODULE] =
					     scope->binary ? scope->binary->path : "" } },
		.scope = scope,
	};
}

void match_set_address(struct probe_match *match, struct binary *binary,
		       struct object_address address, const struct symbol *symbol)
{
	struct bundle_site *site = &match->site;

	match->target = &binary->target;
	site->address = address.value;
	if (binary->target.kind == TARGET_MODULE) {
		site->symbol = symbol_name(&binary->symbols, symbol);
		site->symbol_rank = symbol - symbols_named(&binary->symbols, site->symbol).items;
		site->address -= symbol->address.value;
	} else if (binary_is_user(binary)) {
		elf_file_offset(binary->file, address, &site->file_offset);
	}
}

struct entry_points scope_function_entries(const struct probe_scope *scope,
					   struct object_address site)
{
	struct function_start start = { scope->address, scope->symbol, scope->instance.function };

	return entries_of_function(scope->binary, &start, site);
}
