// SPDX-License-Identifier: GPL-2.0-or-later
/* The places in programs and libraries that must not be probed. */
#include "translator/object/elf/go.h"
#include "translator/probes/code/code.h"
#include "translator/probes/query/code_search.h"

const char *user_site_refusal(struct binary *binary, enum tc_site_kind kind,
			      struct object_address address)
{
	if (!binary_bytes_at(binary, address, 1))
		return "the file has no code at its address";
	if (!instruction_takes_probe(binary, address))
		return "it starts with an instruction that uprobes do not support";
	if (kind == TC_SITE_USER_RETURN && binary->file->machine == TC_MACHINE_I386 &&
	    is_built_by_go(binary->file))
		return "the calls of a 32-bit Go program cannot be followed when their stack moves";
	return NULL;
}
