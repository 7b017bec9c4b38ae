// SPDX-License-Identifier: GPL-2.0-or-later
/* Any text as a marker's arguments gives a diagnostic, or bytecode that the verifier accepts. */
#include "tests/fuzz/support/elf.h"
#include "tests/fuzz/support/script.h"

static void write_note(struct buffer *note, const u8 *arguments, size_t size)
{
	static const char owner[] = "stapsdt", names[] = "provider\0m";
	static const u64 addresses[3] = { PROGRAM_CODE };
	const Elf64_Nhdr header = { sizeof(owner), sizeof(addresses) + sizeof(names) + size + 1,
				    3 };

	buffer_add(note, &header, sizeof(header));
	buffer_add(note, owner, sizeof(owner));
	buffer_add(note, addresses, sizeof(addresses));
	buffer_add(note, names, sizeof(names));
	buffer_add(note, arguments, size);
	buffer_extend(note, 4 - note->size % 4);
}

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	static const char *const scripts[] = {
		"probe process(\"/program\").mark(\"m\") { println($arg1) }",
		"probe process(\"/program\").mark(\"m\") { println($$parms) }",
	};
	AUTO(buffer_release) struct buffer note = {};
	AUTO(buffer_release) struct buffer program = {};
	u8 choice;

	take_bytes(&data, &size, &choice, sizeof(choice));
	write_note(&note, data, size);
	program_write(&program, choice,
		      &(struct section){ ".note.stapsdt", SHT_NOTE, note.data, note.size }, 1);

	struct bundle *bundle = translate_for_program(scripts[choice / 2 % 2], &program);
	if (bundle)
		require_verified(bundle);
	bundle_free(bundle);
	return 0;
}
