// SPDX-License-Identifier: GPL-2.0-or-later
#include "translator/assumptions.h"

#include <ctype.h>

#include "base/files.h"
#include "translator/probes/debuginfo/functions.h"
#include "translator/probes/types/die.h"
#include "translator/probes/types/type.h"
#include "uapi/tracectl.h"

struct assumption {
	const char *feature;
	bool is_declared;
	const char *owner;
	char *declarations;
	long offset; /* negative for a function */
};

/* A parameter or a member, as the kernel has it. */
struct declaration {
	const char *name;
	const struct probe_type *type;
};

typedef VEC(struct declaration) declaration_list;

static bool parse_assumption(char *line, struct assumption *ret)
{
	char *fields[5];

	for (size_t i = 0; i < ARRAY_SIZE(fields); i++)
		fields[i] = strsep(&line, "\t");
	if (!fields[4] || line)
		return false;
	*ret = (struct assumption){ fields[0], *fields[1] == '1', fields[2], fields[3],
				    strtol(fields[4], NULL, 10) };
	return true;
}

/* Where the name starts in "TYPE NAME". */
static const char *name_in(const char *text)
{
	const char *name = text + strlen(text);

	while (name > text && (isalnum((u8)name[-1]) || name[-1] == '_'))
		name--;
	return name;
}

/* An integer's sign makes no difference to where it lies. */
static bool types_agree(const struct probe_type *a, const struct probe_type *b)
{
	a = type_strip(a);
	b = type_strip(b);
	if (a->kind != b->kind)
		return false;
	if (a->kind == TYPE_POINTER)
		return types_agree(a->target, b->target);
	return type_has_fields(a) ? a->name && b->name && !strcmp(a->name, b->name) :
				    a->size == b->size;
}

static bool is_as_assumed(const struct declaration *actual, const char *text)
{
	struct type_source *types = actual->type->source;
	const char *name = name_in(text);
	const struct probe_type *type =
		type_parse(types, arena_strndup(&types->probes->arena, text, name - text));

	if (type && type->kind == TYPE_POINTER && type->target == types->void_type)
		return type_strip(actual->type)->kind == TYPE_POINTER;
	return type && types_agree(type, actual->type) &&
	       (!actual->name || !strcmp(actual->name, name));
}

static bool parameters_from_btf(struct type_source *types, const char *function,
				declaration_list *to)
{
	const struct btf_type *prototype = btf_table_prototype(types->btf, function);

	for (u32 i = 0; prototype && i < btf_vlen(prototype); i++)
		VEC_PUSH_IN(&types->probes->arena, to,
			    { btf_table_name(types->btf, btf_params(prototype)[i].name_off),
			      type_from_btf(types, btf_params(prototype)[i].type) });
	return prototype;
}

static bool parameters_from_dwarf(struct binary *kernel, const char *function, declaration_list *to)
{
	struct symbol_range symbols;
	struct instance instance;

	if (binary_load_symbols(kernel, NULL))
		return false;
	symbols = symbols_named(&kernel->symbols, function);
	if (symbols.count != 1 || !source_function_at(kernel, symbols.items->address, &instance))
		return false;

	Dwarf_Die declaration = source_declaration(&instance.die);
	DIE_FOR_EACH_CHILD(child, &declaration)
		if (dwarf_tag(&child) == DW_TAG_formal_parameter)
			VEC_PUSH_IN(&kernel->probes->arena, to,
				    { dwarf_diename(&child),
				      type_of_die(kernel->dwarf_types, &child) });
	return true;
}

/* These return -ENOENT if the types do not describe the owner, and -EPROTO if they disagree. */

static int verify_function(const struct assumption *assumption, struct type_source *types,
			   struct error *error)
{
	struct probes *probes = types->probes;
	char *rest = arena_strdup(&probes->arena, assumption->declarations);
	declaration_list actual = {};

	if (types->btf ? !parameters_from_btf(types, assumption->owner, &actual) :
			 !parameters_from_dwarf(kernel_binary(probes), assumption->owner, &actual))
		return -ENOENT;
	for (size_t i = 0; rest; i++) {
		const char *text = strsep(&rest, ",");

		text += strspn(text, " ");
		if (i == actual.count)
			return error_set(error, -EPROTO, "%s() has no parameter '%s'",
					 assumption->owner, text);
		if (!is_as_assumed(&actual.items[i], text))
			return error_set(error, -EPROTO,
					 "parameter %zu of %s() is '%s %s', not '%s'", i + 1,
					 assumption->owner, type_name(actual.items[i].type),
					 actual.items[i].name ?: "", text);
	}
	return 0;
}

static int verify_member(const struct assumption *assumption, struct type_source *types,
			 struct error *error)
{
	const struct probe_type *owner = type_parse(types, assumption->owner);
	const char *text = assumption->declarations;

	if (!owner)
		return -ENOENT;
	VEC_FOR_EACH(member, &type_complete(owner)->members) {
		if (!member->name || member->bit_size ||
		    !is_as_assumed(&(struct declaration){ member->name, member->type }, text))
			continue;
		if (member->bit_offset == (u64)assumption->offset * 8)
			return 0;
		return error_set(error, -EPROTO, "%s has %s at offset %llu, not %ld",
				 assumption->owner, member->name,
				 (unsigned long long)member->bit_offset / 8, assumption->offset);
	}
	return error_set(error, -EPROTO, "%s has no member '%s'", assumption->owner, text);
}

static int verify_in(const struct assumption *assumption, struct type_source *types,
		     struct error *error)
{
	return assumption->offset < 0 ? verify_function(assumption, types, error) :
					verify_member(assumption, types, error);
}

/* Reading DWARF takes seconds, so it is left for what nothing else can tell. */
static struct verdict verify(const struct assumption *assumption, struct binary *kernel,
			     struct arena *arena)
{
	struct verdict verdict = { .feature = arena_strdup(arena, assumption->feature) };
	struct error error;
	int err = binary_load_btf(kernel, NULL) ? -ENOENT :
						  verify_in(assumption, kernel->btf_types, &error);

	if (err == -ENOENT && !assumption->is_declared && !binary_load_dwarf(kernel, NULL))
		err = verify_in(assumption, kernel->dwarf_types, &error);
	verdict.lacks_types = err == -ENOENT;
	if (verdict.lacks_types && assumption->is_declared)
		return verdict;
	if (verdict.lacks_types)
		verdict.objection = arena_printf(
			arena,
			"%s cannot be checked, since neither BTF nor debug info describes it",
			assumption->owner);
	else if (err)
		verdict.objection =
			arena_strndup(arena, error.message, strcspn(error.message, "\n"));
	return verdict;
}

int assumptions_verify(const struct translate_host *host, struct arena *arena, verdict_list *ret,
		       struct error *error)
{
	static const struct translate_request no_script;
	struct probes *probes = probes_new(&no_script, host);
	AUTO(buffer_release) struct buffer text = {};
	int err = session_read_file(probes, TC_ASSUMPTIONS_PATH, &text);

	*ret = (verdict_list){};
	for (char *rest = text.data, *line; !err && (line = next_line(&rest));) {
		struct assumption assumption;

		if (parse_assumption(line, &assumption))
			VEC_PUSH_IN(arena, ret, verify(&assumption, kernel_binary(probes), arena));
		else
			err = -EBADMSG;
	}
	probes_free(probes);
	return err ? error_set(error, err, "cannot read " TC_ASSUMPTIONS_PATH ": %s",
			       strerror(-err)) :
		     0;
}
