// SPDX-License-Identifier: GPL-2.0-or-later
#include "runtime/image/image.h"

#include "runtime/image/builtins.h"

u32 tc_section_entry_size(enum tc_section_kind kind)
{
	static const u8 sizes[TC_SECTION_COUNT] = {
		[TC_SECTION_FUNCTIONS] = sizeof(struct tc_function),
		[TC_SECTION_INSNS] = sizeof(struct tc_insn),
		[TC_SECTION_OPERANDS] = sizeof(u32),
		[TC_SECTION_LONGS] = sizeof(s64),
		[TC_SECTION_STRINGS] = sizeof(u32),
		[TC_SECTION_GLOBALS] = sizeof(struct tc_global),
		[TC_SECTION_FORMATS] = sizeof(struct tc_format),
		[TC_SECTION_REGEXES] = sizeof(struct tc_regex),
		[TC_SECTION_REGEX_STEPS] = sizeof(union tc_regex_step),
		[TC_SECTION_TEXT] = sizeof(char),
	};

	return sizes[kind];
}

int tc_image_open(const void *data, size_t size, struct tc_image *ret)
{
	const struct tc_image_header *header = data;
	const void *starts[TC_SECTION_COUNT];
	struct tc_image image;

	if ((uintptr_t)data % 8 || size < sizeof(*header) || size > TC_MAX_IMAGE_SIZE ||
	    header->magic != TC_IMAGE_MAGIC || header->version != TC_IMAGE_VERSION)
		return -EINVAL;

	for (int kind = 0; kind < TC_SECTION_COUNT; kind++) {
		u64 offset = header->sections[kind].offset, count = header->sections[kind].count;

		if (offset % 8 || offset + count * tc_section_entry_size(kind) > size)
			return -EINVAL;
		starts[kind] = (const u8 *)data + offset;
		image.counts[kind] = count;
	}
	image.functions = starts[TC_SECTION_FUNCTIONS];
	image.insns = starts[TC_SECTION_INSNS];
	image.operands = starts[TC_SECTION_OPERANDS];
	image.longs = starts[TC_SECTION_LONGS];
	image.strings = starts[TC_SECTION_STRINGS];
	image.globals = starts[TC_SECTION_GLOBALS];
	image.formats = starts[TC_SECTION_FORMATS];
	image.regexes = starts[TC_SECTION_REGEXES];
	image.regex_steps = starts[TC_SECTION_REGEX_STEPS];
	image.text = starts[TC_SECTION_TEXT];
	if (!image.counts[TC_SECTION_TEXT] || image.text[image.counts[TC_SECTION_TEXT] - 1])
		return -EINVAL;

	*ret = image;
	return 0;
}

u32 tc_image_needs(const struct tc_image *image)
{
	u32 needs = 0;

	for (u32 i = 0; i < image->counts[TC_SECTION_INSNS]; i++)
		if (image->insns[i].op == TC_OP_BUILTIN)
			needs |= tc_builtin_info(image->insns[i].index)->needs;
	return needs;
}

bool tc_insn_scans(const struct tc_image *image, const struct tc_insn *insn)
{
	const u32 *operands = tc_insn_operands(image, insn);
	u32 wildcards = 0;

	if (insn->op != TC_OP_HAS && insn->op != TC_OP_DELETE)
		return insn->op >= TC_OP_FOREACH_START && insn->op <= TC_OP_FOREACH_GET;
	for (u32 i = 0; i < insn->operand_count; i++)
		wildcards += operands[i] == TC_ANY;
	return wildcards && (insn->op == TC_OP_HAS || wildcards < insn->operand_count);
}
