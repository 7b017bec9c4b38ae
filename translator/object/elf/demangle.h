/* SPDX-License-Identifier: GPL-2.0-or-later */
#pragma once

#include <stdbool.h>

/*
 * The readable form of a C++ or Rust symbol, to be freed; NULL if name is not mangled. C++ names
 * keep their parameter lists, as in "ns::f(int)"; Rust names lose their hash.
 */
char *demangle(const char *name);
/* Likewise without parameters or a clone's suffix, as in "ns::f": what a probe point names. */
char *demangle_bare(const char *name);

/* Whether a symbol is a variant of a C++ constructor or destructor; the one that calls no other. */
bool is_structor(const char *name);
bool is_base_structor(const char *name);
