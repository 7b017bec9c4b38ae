/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Matching the names of C++, Rust and Go functions as people write them. */
#pragma once

#include <stdbool.h>

/*
 * The pattern may leave out leading scopes, anonymous namespaces, the inline namespaces of the
 * standard libraries, ABI tags and template arguments. name has no parameters, and one that the
 * pattern has never matches.
 */
bool readable_name_matches(const char *pattern, const char *name);
/* The same for a symbol, whose parameters the pattern may give. */
bool mangled_name_matches(const char *pattern, const char *mangled);
/* Whether it would match, were its scopes those of name. */
bool mangled_name_matches_as(const char *pattern, const char *mangled, const char *name);
/* A quick test, which is false only if the function's own name cannot be the pattern's. */
bool name_may_match(const char *pattern, const char *name);
/* For a generic function of Go: whether it matches without its type arguments. */
bool go_name_matches(const char *pattern, const char *name);
