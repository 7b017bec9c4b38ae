/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * What is particular to the DWARF of Go's functions. It leaves out parameters that are named `_`,
 * so the convention alone cannot locate those that follow.
 */
#pragma once

#include "translator/probes/variables/scope.h"

typedef VEC(Dwarf_Die) die_list;

/* Those of the scope's function, followed by its results. */
die_list go_parameters_of(struct probe_scope *scope);
/* Whether they add up to the room for arguments that the runtime's own table gives. */
bool go_shows_all_parameters(struct probe_scope *scope);
/* load_result() for Go. */
void go_add_results(struct probe_scope *scope);
