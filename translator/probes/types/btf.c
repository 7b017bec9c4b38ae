// SPDX-License-Identifier: GPL-2.0-or-later
/* Types from BTF. */
#include "translator/probes/types/type.h"
#include "translator/request/architecture.h"

static const struct probe_type *convert(struct type_source *source, u32 id, u32 depth);

static struct probe_type *convert_wrapper(struct type_source *source, enum type_kind kind,
					  const char *name, u32 target, u32 depth)
{
	struct probe_type *type = type_new(source, kind);

	type->name = name;
	type->target = convert(source, target, depth + 1);
	type->size = type->target->size;
	return type;
}

static struct probe_type *convert_sized(struct type_source *source, enum type_kind kind,
					const struct btf_type *raw)
{
	struct probe_type *type = type_new(source, kind);

	type->name = btf_table_name(source->btf, raw->name_off);
	type->size = raw->size;
	return type;
}

/* Encoders before pahole 1.24 mark no enum as signed. */
bool btf_enum_is_signed(const struct btf_type *raw)
{
	for (u32 i = 0; btf_is_enum(raw) && i < btf_vlen(raw); i++) {
		if (btf_enum(raw)[i].val < 0 && btf_enum(raw)[i].val >= -4095)
			return true;
	}
	return btf_kflag(raw);
}

/*
 * Those encoders mark no character type as signed either. The kernels of their time leave plain
 * char as the machine has it.
 */
static bool is_unmarked_signed_char(const struct type_source *source, const char *name)
{
	u32 id = btf_table_find(source->btf, BTF_KIND_INT, "signed char");

	if (!id || btf_int_encoding(btf_table_type(source->btf, id)) & BTF_INT_SIGNED)
		return false;
	return !strcmp(name, "signed char") ||
	       (!strcmp(name, "char") &&
		request_machine(source->probes->request) != TC_MACHINE_ARM64);
}

static const struct probe_type *convert_raw(struct type_source *source, u32 id,
					    const struct btf_type *raw, u32 depth)
{
	struct probe_type *type;

	switch (btf_kind(raw)) {
	case BTF_KIND_INT:
		type = convert_sized(source, TYPE_INTEGER, raw);
		type->is_signed = btf_int_encoding(raw) & BTF_INT_SIGNED;
		type->is_character = raw->size == 1 && type->name && strstr(type->name, "char");
		type->is_signed |=
			type->is_character && is_unmarked_signed_char(source, type->name);
		return type;
	case BTF_KIND_ENUM:
	case BTF_KIND_ENUM64:
		type = convert_sized(source, TYPE_ENUM, raw);
		type->is_signed = btf_enum_is_signed(raw);
		type->btf_id = id;
		return type;
	case BTF_KIND_FLOAT:
		return convert_sized(source, TYPE_FLOAT, raw);
	case BTF_KIND_STRUCT:
	case BTF_KIND_UNION:
		type = convert_sized(source, btf_is_union(raw) ? TYPE_UNION : TYPE_STRUCT, raw);
		type->btf_id = id;
		return type;
	case BTF_KIND_FWD:
		type = convert_sized(source, btf_kflag(raw) ? TYPE_UNION : TYPE_STRUCT, raw);
		type->is_declaration = true;
		return type;
	case BTF_KIND_PTR:
		return type_pointer_to(convert(source, raw->type, depth + 1));
	case BTF_KIND_ARRAY:
		type = convert_wrapper(source, TYPE_ARRAY, NULL, btf_array(raw)->type, depth);
		type->count = btf_array(raw)->nelems;
		type->size *= type->count;
		return type;
	case BTF_KIND_TYPEDEF:
		return convert_wrapper(source, TYPE_TYPEDEF,
				       btf_table_name(source->btf, raw->name_off), raw->type,
				       depth);
	case BTF_KIND_CONST:
		return convert_wrapper(source, TYPE_QUALIFIER, "const", raw->type, depth);
	case BTF_KIND_VOLATILE:
		return convert_wrapper(source, TYPE_QUALIFIER, "volatile", raw->type, depth);
	case BTF_KIND_RESTRICT:
	case BTF_KIND_TYPE_TAG:
		return convert(source, raw->type, depth + 1);
	case BTF_KIND_FUNC_PROTO:
		return type_new(source, TYPE_FUNCTION);
	default:
		return source->void_type;
	}
}

static const struct probe_type *convert(struct type_source *source, u32 id, u32 depth)
{
	const struct probe_type *type = table_get(&source->types, &id, sizeof(id));
	const struct btf_type *raw = btf_table_type(source->btf, id);

	if (type)
		return type;
	if (depth > MAX_TYPE_DEPTH)
		return source->void_type;
	type = convert_raw(source, id, raw, depth);
	table_put(&source->types, &id, sizeof(id), (void *)type);
	return type;
}

const struct probe_type *type_from_btf(struct type_source *source, u32 id)
{
	return convert(source, id, 0);
}

static void load_members(struct probe_type *type)
{
	struct type_source *source = type->source;
	const struct btf_type *raw = btf_table_type(source->btf, type->btf_id);

	for (u32 i = 0; i < btf_vlen(raw); i++) {
		VEC_PUSH_IN(&source->probes->arena, &type->members,
			    { .name = btf_table_name(source->btf, btf_members(raw)[i].name_off),
			      .type = type_from_btf(source, btf_members(raw)[i].type),
			      .bit_offset = btf_member_bit_offset(raw, i),
			      .bit_size = btf_member_bitfield_size(raw, i) });
	}
}

static const struct probe_type *find(struct type_source *source, enum type_kind kind,
				     const char *name)
{
	u32 id;

	if (kind == TYPE_STRUCT || kind == TYPE_UNION)
		id = btf_table_find(source->btf,
				    kind == TYPE_UNION ? BTF_KIND_UNION : BTF_KIND_STRUCT, name);
	else if (kind == TYPE_ENUM)
		id = btf_table_find(source->btf, BTF_KIND_ENUM, name);
	else
		id = btf_table_find(source->btf, BTF_KIND_TYPEDEF, name) ?:
			     btf_table_find(source->btf, BTF_KIND_INT, name);
	return id ? type_from_btf(source, id) : NULL;
}

static const struct probe_type *find_definition(const struct probe_type *declaration)
{
	return find(declaration->source, declaration->kind, declaration->name);
}

struct type_source *btf_source_new(struct probes *probes, const struct btf_table *btf, bool is_user)
{
	struct type_source *source = type_source_new(probes, is_user);

	source->btf = btf;
	source->load_members = load_members;
	source->find = find;
	source->find_definition = find_definition;
	return source;
}
