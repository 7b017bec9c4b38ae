// SPDX-License-Identifier: GPL-2.0-or-later
/* process().plt(): the stubs through which a file calls functions in others. */
#include "runtime/stack/arm64.h"
#include "translator/probes/code/code.h"
#include "translator/probes/code/refusal.h"
#include "translator/probes/kinds/kind.h"
#include "translator/probes/query/code_search.h"

#define STUB_SIZE 16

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
	query_set_address(query, match, address, NULL);
	match->shows_pc = true;
	if (probes->request->called_as_stap)
		match->site.texts[TC_TEXT_POINT] =
			arena_printf(&probes->arena, "%s.statement(%#llx)%s", query->prefix_text,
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

	if (!data || !data->d_buf || !gelf_getshdr(section, &header))
		return;

	/* An arm64 stub grows with the branch protection, whatever the header says. */
	bool is_arm64 = file->machine == TC_MACHINE_ARM64;
	size_t size = is_arm64 ? TC_ARM64_INSTRUCTION_SIZE : header.sh_entsize == 8 ? 8 : STUB_SIZE;
	for (size_t at = 0; at + size <= data->d_size; at += size) {
		struct object_address address;
		const char *name =
			elf_file_relative(file, LINK_ADDRESS(header.sh_addr + at), &address) ?
				plt_callee(query->binary, address) :
				NULL;

		if (name && glob_matches(pattern, name))
			add_stub(query, name, address);
	}
}

static int resolve_plt(struct query *query)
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

const struct point_shape plt_shapes[] = {
	{ PREFIX_PROCESS, "plt", resolve_plt },
	{ PREFIX_PROCESS, "plt$", resolve_plt },
	{ PREFIX_PROCESS, "plt.return", resolve_plt },
	{ PREFIX_PROCESS, "plt$.return", resolve_plt },
	{ 0 },
};
