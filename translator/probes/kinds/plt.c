// SPDX-License-Identifier: GPL-2.0-or-later
/* process().plt(): the stubs through which a file calls functions in others. */
#include "translator/probes/code/arm64.h"
#include "translator/probes/query/code_search.h"
#include "translator/probes/binary/relocations.h"

#define STUB_SIZE 16
#define JUMP_SIZE 6 /* jmp *OFFSET(%rip) */
#define MOVE_SIZE 6 /* mov $NUMBER, %r11d */

/* The slot that a stub jumps through, after any endbr64, mold's mov and bnd; or 0. */
static u64 slot_of_stub(const u8 *code, size_t size, u64 address)
{
	size_t at = size > 4 && !memcmp(code, "\xf3\x0f\x1e\xfa", 4) ? 4 : 0;
	s32 offset;

	if (at + MOVE_SIZE < size && code[at] == 0x41 && code[at + 1] == 0xbb)
		at += MOVE_SIZE;
	at += code[at] == 0xf2;
	if (at + JUMP_SIZE > size || code[at] != 0xff || code[at + 1] != 0x25)
		return 0;
	memcpy(&offset, code + at + 2, sizeof(offset));
	return address + at + JUMP_SIZE + offset;
}

const char *plt_callee(struct binary *binary, struct object_address address)
{
	const u8 *code = binary_bytes_at(binary, address, STUB_SIZE);
	u64 linked = address_to_link(binary->file->link_base, address).value;
	u64 slot = !code ? 0 :
		   binary->file->machine == TC_MACHINE_ARM64 ?
			   arm64_slot_of_stub(code, STUB_SIZE, linked) :
			   slot_of_stub(code, STUB_SIZE, linked);
	const struct relocation *relocation =
		slot ? relocation_at(binary, LINK_ADDRESS(slot)) : NULL;

	return relocation ? relocation->symbol : NULL;
}

static void add_stub(struct query *query, const char *name, struct object_address address)
{
	struct probes *probes = query->probes;
	bool is_return = query_find(query, "return");
	enum tc_site_kind kind = is_return ? TC_SITE_USER_RETURN : TC_SITE_USER_ADDRESS;

	if (user_site_refusal(query->binary, kind, address))
		return;

	struct probe_scope *scope = scope_of_unknown_function(
		probes, is_return, "a PLT entry has no types; use long_arg() and returnval()");
	scope->binary = query->binary;
	scope->name = name;

	struct probe_match *match =
		query_add(query, kind, query_text(query, "plt", name), name, scope);
	query_place(query, match, address, NULL);
	match->shows_pc = true;
	if (probes->request->called_as_stap)
		match->site.texts[TC_TEXT_POINT] =
			arena_printf(&probes->arena, "%s.statement(%#llx)%s", query->subject_text,
				     address_to_link(query->binary->file->link_base, address).value,
				     is_return ? ".return" : "");
}

static void add_stubs(struct query *query, const char *section_name)
{
	struct elf_file *file = query->binary->file;
	const char *pattern = query_find(query, "plt")->string ?: "*";
	Elf_Scn *section = elf_file_section(file, section_name);
	Elf_Data *data = section ? elf_getdata(section, NULL) : NULL;
	GElf_Shdr header;

	if (!data || !gelf_getshdr(section, &header))
		return;

	/* An arm64 stub grows with the branch protection, whatever the header says. */
	bool is_arm64 = file->machine == TC_MACHINE_ARM64;
	size_t size = is_arm64 ? TC_ARM64_INSTRUCTION_SIZE : header.sh_entsize == 8 ? 8 : STUB_SIZE;
	for (size_t at = 0; data->d_buf && at + size <= data->d_size; at += size) {
		const u8 *code = (const u8 *)data->d_buf + at;
		u64 slot = is_arm64 ? arm64_slot_of_stub(code, data->d_size - at,
							 header.sh_addr + at) :
				      slot_of_stub(code, size, header.sh_addr + at);
		const struct relocation *relocation =
			relocation_at(query->binary, LINK_ADDRESS(slot));
		const char *name = relocation ? relocation->symbol : NULL;
		struct object_address address;

		if (name && glob_matches(pattern, name) &&
		    elf_file_relative(file, LINK_ADDRESS(header.sh_addr + at), &address))
			add_stub(query, name, address);
	}
}

int resolve_plt(struct query *query)
{
	size_t before = query->matches->found.count;

	add_stubs(query, ".plt");
	add_stubs(query, ".plt.sec");
	add_stubs(query, ".plt.got");
	if (query->matches->found.count > before)
		return 0;
	return error_set(query->error, -ENOENT, "no PLT entry of %s that can be probed matches",
			 query->binary->path);
}
