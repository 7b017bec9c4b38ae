// SPDX-License-Identifier: GPL-2.0-or-later
#include "translator/script/ir/translation.h"

#include "translator/script/ir/program.h"

void translation_init(struct translation *t, const struct translate_request *request,
		      const struct translate_host *host, struct buffer *diagnostics)
{
	*t = (struct translation){
		.request = request,
		.host = host,
		.diagnostics.text = diagnostics,
		.probes = probes_new(request, host),
	};
	t->program = T_NEW(t, struct program);
	names_init(t);
}

void translation_release(struct translation *t)
{
	probes_free(t->probes);
	table_release(&t->diagnostics.reported, NULL);
	table_release(&t->names, NULL);
	arena_release(&t->arena);
}
