// SPDX-License-Identifier: GPL-2.0-or-later
#include "base/cleanup.h"
#include "translator/script/ir/definition.h"

/* Notes at which positions of the name the pattern so far can end, and so never backtracks. */
bool point_name_matches(const char *pattern, const char *name)
{
	while (*pattern && *pattern != '*') {
		if (*pattern++ != *name++)
			return false;
	}

	size_t length = strlen(name);
	AUTO(freep) bool *ends = xzalloc(length + 1);
	ends[0] = true;
	while (*pattern) {
		size_t stars = strspn(pattern, "*");

		if (stars) {
			for (size_t i = 1; i <= length; i++)
				ends[i] |= ends[i - 1] && (stars > 1 || name[i - 1] != '.');
			pattern += stars;
			continue;
		}
		for (size_t i = length; i; i--)
			ends[i] = ends[i - 1] && name[i - 1] == *pattern;
		ends[0] = false;
		pattern++;
	}
	return ends[length];
}
