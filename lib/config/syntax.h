/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The lines of systemd.syntax(7): sections, assignments, comments and continuations. INI libraries
 * differ from it on indentation, backslashes, colons and semicolons.
 */
#pragma once

#include <stdbool.h>

#include "base/buffer.h"

/* What is wrong with a config, as lines of "PATH:LINE: text". Zeroed, there is nothing. */
struct problems {
	struct buffer text;
	unsigned int count;
};

struct config_location {
	const char *path;
	unsigned int line; /* 0 for the whole file */
};

PRINTF_LIKE(3, 4)
void problems_add(struct problems *problems, struct config_location location, const char *format,
		  ...);

/* Texts have no blanks around them, and last only for the call. */
struct syntax_listener {
	void (*section)(void *arg, struct config_location location, const char *name);
	void (*assignment)(void *arg, struct config_location location, const char *key,
			   const char *value);
	void *arg;
};

/* data may be any bytes. */
void syntax_read(const char *path, const char *data, size_t size,
		 const struct syntax_listener *listener, struct problems *problems);
