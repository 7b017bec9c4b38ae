// SPDX-License-Identifier: GPL-2.0-or-later
/* Any .eh_frame or .debug_frame gives no table, or one that the module's check accepts. */
#include "tests/fuzz/support/elf.h"
#include "translator/object/cfi/compile.h"

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	AUTO(buffer_release) struct buffer program = {};
	AUTO(cfi_result_release) struct cfi_result result = {};
	AUTO(elf_file_freep) struct elf_file *file = NULL;
	struct error error;
	u8 choice;

	take_bytes(&data, &size, &choice, sizeof(choice));
	program_write(&program, choice,
		      &(struct section){ choice & 2 ? ".debug_frame" : ".eh_frame", SHT_PROGBITS,
					 data, size },
		      1);
	require(!elf_file_open_memory(xmemdup(program.data, program.size), program.size, "program",
				      &file, &error),
		"%s", error.message);

	cfi_compile(file, &result);
	if (result.table.size) {
		const char *fault = tc_unwind_table_check(result.table.data, result.table.size);

		require(!fault, "%s", fault);
	}
	return 0;
}
