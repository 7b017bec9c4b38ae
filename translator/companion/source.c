// SPDX-License-Identifier: GPL-2.0-or-later
/* Writes the C file of a companion module. companion/embedded.h has the macros that it uses. */
#include <ctype.h>

#include "base/cleanup.h"
#include "translator/companion/embedded_c.h"
#include "uapi/companion.h"

struct writer {
	struct buffer *to;
	bool has_positions;
	u32 function_count, value_count;
};

static void write_quoted(struct buffer *to, const char *text)
{
	buffer_add_text(to, "\"");
	for (const unsigned char *at = (const unsigned char *)text; *at; at++) {
		if (isascii(*at) && isprint(*at) && !strchr("\"\\?", *at))
			buffer_add(to, at, 1);
		else
			buffer_printf(to, "\\%03o", *at);
	}
	buffer_add_text(to, "\"");
}

/* The text keeps its line and column. What follows it counts as being on its last line. */
static void write_text(struct writer *w, const struct c_piece *piece, const char *ending)
{
	u32 last_line = piece->line;

	if (w->has_positions) {
		buffer_printf(w->to, "#line %u ", piece->line);
		write_quoted(w->to, piece->file);
		buffer_printf(w->to, "\n%*s", (int)strlen(piece->lead), "");
	}
	buffer_printf(w->to, "%s\n\n", piece->text);
	for (const char *at = piece->text; (at = strchr(at, '\n')); at++)
		last_line++;
	if (w->has_positions)
		buffer_printf(w->to, "#line %u\n", last_line);
	buffer_printf(w->to, "%s\n", ending);
}

static void write_defines(struct buffer *to, const string_list *defines)
{
	VEC_FOR_EACH(define, defines) {
		int length = (int)c_identifier_length(*define);
		const char *value = strchr(*define, '=');

		if (length)
			buffer_printf(to, "#undef %.*s\n#define %.*s %s\n", length, *define, length,
				      *define, value ? value + 1 : "1");
	}
}

static const char *accessor(bool is_string)
{
	return is_string ? "TC_STRING" : "TC_LONG";
}

static void define_variable(struct buffer *to, const struct c_variable *variable, size_t index)
{
	const char *name = variable->name, *value = accessor(variable->is_string);

	if (variable->role == C_ARGUMENT) {
		buffer_printf(to, "#define STAP_ARG_%s %s(%zu)\n", name, value, index);
		return;
	}
	buffer_printf(to, "#define STAP_GLOBAL_GET_%s() %s(%zu)\n", name, value, index);
	if (variable->role != C_WRITTEN_GLOBAL)
		return;
	buffer_printf(to, "#define STAP_GLOBAL_SET_%s(value) ", name);
	if (variable->is_string)
		buffer_printf(to, "strlcpy(TC_STRING(%zu), value, MAXSTRINGLEN)\n", index);
	else
		buffer_printf(to, "(TC_LONG(%zu) = (value))\n", index);
}

static void define_macros(struct buffer *to, const struct c_piece *piece)
{
	buffer_printf(to, "\n#define STAP_RETVALUE %s(%d)\n#define STAP_RETURN TC_RETURN_%s\n",
		      accessor(piece->gives_string), TC_CALL_RESULT,
		      piece->gives_string ? "STRING" : "LONG");
	for (size_t i = 0; i < piece->variables.count; i++)
		define_variable(to, &piece->variables.items[i], TC_CALL_FIRST_VARIABLE + i);
}

static void undefine_macros(struct buffer *to, const struct c_piece *piece)
{
	buffer_add_text(to, "#undef STAP_RETVALUE\n#undef STAP_RETURN\n");
	VEC_FOR_EACH(variable, &piece->variables) {
		if (variable->role == C_ARGUMENT)
			buffer_printf(to, "#undef STAP_ARG_%s\n", variable->name);
		else
			buffer_printf(to, "#undef STAP_GLOBAL_GET_%s\n#undef STAP_GLOBAL_SET_%s\n",
				      variable->name, variable->name);
	}
}

/* Before SystemTap 1.8, a body had THIS->NAME for an argument and THIS->__retvalue to return. */
static void declare_this(struct buffer *to, const struct c_piece *piece)
{
	AUTO(buffer_release) struct buffer values = {};

	buffer_printf(to, "struct { %s__retvalue;", piece->gives_string ? "char *" : "s64 ");
	VEC_FOR_EACH(variable, &piece->variables) {
		if (variable->role != C_ARGUMENT)
			continue;
		buffer_printf(to, " %s%s;", variable->is_string ? "char *" : "s64 ",
			      variable->name);
		buffer_printf(&values, ", STAP_ARG_%s", variable->name);
	}
	buffer_printf(to, " } tc_this = { STAP_RETVALUE%s }, *const THIS = &tc_this;\n",
		      buffer_text(&values));
}

static void write_function(struct writer *w, const struct c_piece *piece)
{
	bool catches =
		strstr(piece->text, "CATCH_DEREF_FAULT") || strstr(piece->text, "deref_fault:");
	bool has_this = piece->kind == C_FUNCTION && strstr(piece->text, "THIS->");

	define_macros(w->to, piece);
	buffer_printf(w->to, "static void tc_function_%u(struct tc_call *const CONTEXT)\n{\n",
		      w->function_count++);
	if (has_this)
		declare_this(w->to, piece);
	if (piece->kind == C_FUNCTION) {
		buffer_add_text(w->to, "{\n");
		write_text(w, piece, "}");
	} else {
		buffer_add_text(w->to, piece->gives_string ? "tc_strlcpy(STAP_RETVALUE, (\n" :
							     "STAP_RETVALUE = (s64)(\n");
		write_text(w, piece, piece->gives_string ? "), MAXSTRINGLEN);" : ");");
	}
	buffer_printf(w->to, "%sout:\n", catches ? "" : "deref_fault:\n");
	if (has_this && !piece->gives_string)
		buffer_add_text(w->to, "\tSTAP_RETVALUE = THIS->__retvalue ?: STAP_RETVALUE;\n");
	buffer_add_text(w->to, "\treturn;\n}\n");
	undefine_macros(w->to, piece);
	w->value_count =
		max_t(u32, w->value_count, TC_CALL_FIRST_VARIABLE + piece->variables.count);
}

static void write_table(struct writer *w, const char *name)
{
	buffer_add_text(w->to, "\nstatic tc_call_function *const tc_functions[] = {\n");
	for (u32 i = 0; i < w->function_count; i++)
		buffer_printf(w->to, "\ttc_function_%u,\n", i);
	buffer_printf(w->to,
		      "};\n\n"
		      "const struct tc_companion %s = {\n"
		      "\t.version = TC_COMPANION_VERSION,\n"
		      "\t.owner = THIS_MODULE,\n"
		      "\t.functions = tc_functions,\n"
		      "\t.function_count = ARRAY_SIZE(tc_functions),\n"
		      "\t.value_count = %u,\n"
		      "\t.string_size = MAXSTRINGLEN,\n"
		      "};\n"
		      "EXPORT_SYMBOL_GPL(%s);\n\n"
		      "MODULE_DESCRIPTION(\"The embedded C of a tracectl script\");\n"
		      "MODULE_LICENSE(\"GPL\");\n",
		      name, w->value_count, name);
}

void embedded_c_write_source(const struct embedded_c *c, const string_list *defines,
			     const char *module_name, struct buffer *to)
{
	struct writer w = { .to = to, .has_positions = module_name };

	write_defines(to, defines);
	buffer_printf(to,
		      "#undef MAXSTRINGLEN\n#define MAXSTRINGLEN %u\n#include \"embedded.h\"\n\n",
		      c->string_size);
	VEC_FOR_EACH(piece, &c->pieces)
		if (piece->kind == C_BLOCK)
			write_text(&w, piece, "");
	VEC_FOR_EACH(piece, &c->pieces)
		if (piece->kind != C_BLOCK)
			write_function(&w, piece);
	write_table(&w, module_name ?: "");
}
