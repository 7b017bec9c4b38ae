/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A marker's argument, in the syntax of its machine's assembler. */
#pragma once

#include "translator/probes/variables/scope.h"

/* Both return false if the text is not understood. */
bool x86_parse_operand(struct probe_scope *scope, char *text, struct location *ret);
bool arm64_parse_operand(struct probe_scope *scope, char *text, struct location *ret);
