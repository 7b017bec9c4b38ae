// SPDX-License-Identifier: GPL-2.0-or-later
#include "runtime/image/builtins.h"

#define TYPE_l 'l'
#define TYPE_s 's'
#define TYPE_k 'k'
#define TYPE_v 'v'

static_assert(TC_HOST_BUILTIN_COUNT < TC_FIRST_CORE_BUILTIN, "the two ranges must not meet");

static const struct tc_builtin_info infos[TC_BUILTIN_LIMIT] = {
#define TC_BUILTIN(name, result, arguments, flags, needs) \
	[TC_BUILTIN_##name] = { #name, TC_ARGUMENT_LETTERS arguments, TYPE_##result, flags, needs },
#include "runtime/image/core.def"
#include "runtime/image/host.def"
#undef TC_BUILTIN
};

const struct tc_builtin_info *tc_builtin_info(u32 number)
{
	return number < TC_BUILTIN_LIMIT && infos[number].name ? &infos[number] : NULL;
}

int tc_builtin_find(const char *name)
{
	for (int number = 0; number < TC_BUILTIN_LIMIT; number++)
		if (infos[number].name && *infos[number].name == *name &&
		    !strcmp(infos[number].name, name))
			return number;
	return -ENOENT;
}
