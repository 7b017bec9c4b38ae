/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * What the translator refuses. These bound its time, its memory and the depth to which its passes
 * recurse. docs/language.md lists them.
 */
#pragma once

enum {
	MAX_SOURCE_SIZE = 16 << 20,
	MAX_TOKENS = 4000000, /* that the preprocessor handles for one file */
	MAX_MACRO_DEPTH = 100,
	MAX_MACRO_PARAMETERS = 64,
	MAX_NESTING = 1000, /* of statements and expressions; each operator of a chain counts */
	MAX_CALL_NESTING = 4000, /* the same, summed along a chain of calls */
	MAX_OVERLOADS = 256,	 /* definitions of one name */
	MAX_ALIAS_DEPTH = 50,
	MAX_POINTS = 200000, /* in one file, with braces multiplied out */
	MAX_POINT_COMPONENTS = 32,
	MAX_POINT_NAME = 256, /* of one component, with its NUL */
	MAX_POINT_LOOKUPS = 200000,
	MAX_SITES = 1000000, /* of one probe */
	MAX_NODES = 4000000, /* in all handlers and functions, with aliases expanded */
	MAX_REPORTED_ERRORS = 20,
};
