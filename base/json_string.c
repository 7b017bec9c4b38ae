// SPDX-License-Identifier: GPL-2.0-or-later
#include "base/json_string.h"

#include <string.h>

#include "base/cleanup.h"
#include "base/printable.h"

void json_add_text(struct buffer *to, const char *text, size_t size)
{
	AUTO(buffer_release) struct buffer printable = {};

	buffer_add_printable(&printable, text, size, "\t\n");
	buffer_add_text(to, "\"");
	for (const char *at = buffer_text(&printable); *at;) {
		size_t plain = strcspn(at, "\"\\\t\n");

		buffer_add(to, at, plain);
		at += plain;
		if (*at) {
			buffer_printf(to, "\\%c", *at == '\t' ? 't' : *at == '\n' ? 'n' : *at);
			at++;
		}
	}
	buffer_add_text(to, "\"");
}

void json_add_string(struct buffer *to, const char *text)
{
	json_add_text(to, text, strlen(text));
}
