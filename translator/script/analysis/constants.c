// SPDX-License-Identifier: GPL-2.0-or-later
/* Folds constants in the whole program, including the globals that nothing writes. */
#include "translator/script/analysis/analysis.h"
#include "translator/script/ir/fold.h"

void fold_constants(struct translation *t)
{
	VEC_FOR_EACH(item, &t->program->globals) {
		struct variable *global = *item;

		/* Whoever attaches a bundle may still give -G. */
		global->is_constant = !global->written_at && !global->key_count &&
				      !global->aggregate_at &&
				      !(t->host->is_portable && location_in_script(global->at));
	}
	VEC_FOR_EACH(routine, &t->program->routines)
		(*routine)->body = fold_node(t, (*routine)->body);
}
