/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Pass 4: bytecode, and the bundle around it. */
#pragma once

#include "translator/script/ir/program.h"

/* NULL after an error. */
struct bundle *generate_bundle(struct translation *t);
