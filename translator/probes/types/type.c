// SPDX-License-Identifier: GPL-2.0-or-later
#include "translator/probes/types/type.h"

#include <ctype.h>

static void release_source(void *arg)
{
	struct type_source *source = arg;

	table_release(&source->types, NULL);
	table_release(&source->names, NULL);
	table_release(&source->pointers, NULL);
}

struct type_source *type_source_new(struct probes *probes, bool is_user)
{
	struct type_source *source = ARENA_NEW(&probes->arena, struct type_source);

	source->probes = probes;
	source->is_user = is_user;
	source->void_type = type_new(source, TYPE_VOID);
	probes_add_cleanup(probes, release_source, source);
	return source;
}

struct probe_type *type_new(struct type_source *source, enum type_kind kind)
{
	struct probe_type *type = ARENA_NEW(&source->probes->arena, struct probe_type);

	type->source = source;
	type->kind = kind;
	return type;
}

const struct probe_type *type_integer(struct type_source *source, const char *name, u32 size,
				      bool is_signed)
{
	struct probe_type *type = type_new(source, TYPE_INTEGER);

	type->name = name;
	type->size = size;
	type->is_signed = is_signed;
	return type;
}

const struct probe_type *type_pointer_to(const struct probe_type *target)
{
	struct table *pointers = &target->source->pointers;
	uintptr_t key = (uintptr_t)target;
	struct probe_type *pointer = table_get(pointers, &key, sizeof(key));

	if (!pointer) {
		pointer = type_new(target->source, TYPE_POINTER);
		pointer->size = sizeof(u64);
		pointer->target = target;
		table_put(pointers, &key, sizeof(key), pointer);
	}
	return pointer;
}

const struct probe_type *type_strip(const struct probe_type *type)
{
	while (type->kind == TYPE_TYPEDEF || type->kind == TYPE_QUALIFIER)
		type = type->target;
	return type;
}

const struct probe_type *type_complete(const struct probe_type *type)
{
	type = type_strip(type);
	if (!type_has_fields(type))
		return type;
	if (type->is_declaration && type->name)
		type = type->source->find_definition(type) ?: type;
	if (!type->has_members && !type->is_declaration) {
		struct probe_type *unfinished = (struct probe_type *)type;

		unfinished->has_members = true;
		type->source->load_members(unfinished);
	}
	return type;
}

/* Compilers spell these in several ways, and an object need not use them all. */
static const struct probe_type *basic_type(struct type_source *source, const char *name)
{
	static const struct {
		const char *name;
		u32 size;
	} integers[] = {
		{ "char", 1 }, { "short", 2 }, { "int", 4 }, { "long", 8 }, { "long long", 8 }
	};
	bool is_unsigned = !strncmp(name, "unsigned ", 9);

	if (!strcmp(name, "void"))
		return source->void_type;
	for (size_t i = 0; i < ARRAY_SIZE(integers); i++) {
		if (!strcmp(name + (is_unsigned ? 9 : 0), integers[i].name))
			return type_integer(source, name, integers[i].size, !is_unsigned);
	}
	return NULL;
}

static const struct probe_type *find_named(struct type_source *source, const char *name)
{
	static const struct {
		const char *keyword;
		enum type_kind kind;
	} tags[] = { { "struct ", TYPE_STRUCT },
		     { "class ", TYPE_STRUCT },
		     { "union ", TYPE_UNION },
		     { "enum ", TYPE_ENUM } };

	for (size_t i = 0; i < ARRAY_SIZE(tags); i++) {
		size_t length = strlen(tags[i].keyword);

		if (!strncmp(name, tags[i].keyword, length))
			return source->find(source, tags[i].kind, name + length);
	}
	return basic_type(source, name)				?:
		       source->find(source, TYPE_STRUCT, name)	?:
		       source->find(source, TYPE_TYPEDEF, name) ?:
		       source->find(source, TYPE_UNION, name)	?:
		       source->find(source, TYPE_ENUM, name);
}

const struct probe_type *type_parse(struct type_source *source, const char *text)
{
	size_t length = strlen(text), stars = 0;

	for (; length && (text[length - 1] == '*' || isspace(text[length - 1])); length--)
		stars += text[length - 1] == '*';

	const struct probe_type *type =
		find_named(source, arena_strndup(&source->probes->arena, text, length));
	for (; type && stars; stars--)
		type = type_pointer_to(type);
	return type;
}

const char *type_name(const struct probe_type *type)
{
	struct arena *arena = &type->source->probes->arena;
	const char *tag = type->name ?: "{...}";

	switch (type->kind) {
	case TYPE_STRUCT:
		return arena_printf(arena, "struct %s", tag);
	case TYPE_UNION:
		return arena_printf(arena, "union %s", tag);
	case TYPE_ENUM:
		return arena_printf(arena, "enum %s", tag);
	case TYPE_POINTER:
		return arena_printf(arena, "%s*", type_name(type->target));
	case TYPE_ARRAY:
		return arena_printf(arena, "%s[]", type_name(type->target));
	case TYPE_QUALIFIER:
		return type->name ? arena_printf(arena, "%s %s", type_name(type->target), tag) :
				    type_name(type->target);
	case TYPE_FUNCTION:
		return "function";
	default:
		return type->name ?: "void";
	}
}
