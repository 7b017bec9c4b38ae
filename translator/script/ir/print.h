/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What the passes have made, as text for -p1 to -p3. What -p1 prints is a script again. */
#pragma once

#include "translator/script/ir/program.h"

/* As a literal, with quotes and escapes. */
void print_string(struct buffer *to, const char *text);
/* A parsed or a bound one, which may be NULL. It starts where the line is and ends it. */
void print_statement(struct buffer *to, const struct node *node, u32 indent);
void print_expression(struct buffer *to, const struct node *node);
/* As a block, whatever it is. */
void print_body(struct buffer *to, const struct node *node);

void print_points(struct translation *t, struct buffer *to, const point_list *points);
/* Such as `f:long (a:string, b)`. */
void print_signature(struct buffer *to, const struct definition *function);
void print_definitions(struct translation *t, struct buffer *to,
		       const definition_list *definitions);
void print_program(struct buffer *to, const struct program *program, bool with_bodies);
