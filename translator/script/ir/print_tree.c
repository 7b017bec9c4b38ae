// SPDX-License-Identifier: GPL-2.0-or-later
/* Trees as text. Every operand that is an operation gets parentheses. */
#include "runtime/image/builtins.h"
#include "translator/script/ir/print.h"

void print_string(struct buffer *to, const char *text)
{
	buffer_add_text(to, "\"");
	for (; *text; text++) {
		if (*text == '"' || *text == '\\')
			buffer_printf(to, "\\%c", *text);
		else if (*text == '\n' || *text == '\t')
			buffer_add_text(to, *text == '\n' ? "\\n" : "\\t");
		else if ((u8)*text < ' ' || *text == 0x7f)
			buffer_printf(to, "\\%03o", *text);
		else
			buffer_add(to, text, 1);
	}
	buffer_add_text(to, "\"");
}

static bool needs_parentheses(const struct node *node)
{
	switch (node->kind) {
	case NODE_NUMBER:
		return node->number < 0;
	case NODE_IN:
	case NODE_HAS:
	case NODE_ADDRESS:
		return true;
	default:
		return node->kind >= NODE_UNARY && node->kind <= NODE_SAMPLE;
	}
}

static void print_operand(struct buffer *to, const struct node *node)
{
	buffer_add_text(to, needs_parentheses(node) ? "(" : "");
	print_expression(to, node);
	buffer_add_text(to, needs_parentheses(node) ? ")" : "");
}

static void print_children(struct buffer *to, const struct node *node, u32 first)
{
	for (u32 i = first; i < node->count && node->children[i]; i++) {
		buffer_add_text(to, i > first ? ", " : "");
		print_expression(to, node->children[i]);
	}
}

static void print_keys(struct buffer *to, const struct node *node, u32 first)
{
	buffer_add_text(to, "[");
	print_children(to, node, first);
	buffer_add_text(to, "]");
}

static void print_call(struct buffer *to, const char *name, const struct node *node)
{
	buffer_printf(to, "%s(", name);
	print_children(to, node, 0);
	if (node->text) {
		buffer_add_text(to, node->count ? ", " : "");
		print_string(to, node->text);
	}
	if (node_takes_module(node) && node->module) {
		buffer_add_text(to, ", ");
		print_string(to, node->module);
	}
	buffer_add_text(to, ")");
}

static void print_print(struct buffer *to, const struct node *node)
{
	const struct print *print = node->print;
	const char *literal = print->format ?: *print->delimiter ? print->delimiter : NULL;

	buffer_printf(to, "%sprint%s%s(", print->to_string ? "s" : "",
		      print->format ? "f" :
		      literal	    ? "d" :
				      "",
		      print->ending && *print->ending ? "ln" : "");
	if (literal)
		print_string(to, literal);
	buffer_add_text(to, literal && node->count ? ", " : "");
	print_children(to, node, 0);
	buffer_add_text(to, ")");
}

/* NULL for what is not written as a call. */
static const char *call_name(const struct node *node)
{
	static const char *const names[NODE_BLOCK] = {
		[NODE_AT_VAR] = "@var",
		[NODE_CAST] = "@cast",
		[NODE_ENUM] = "@enum",
		[NODE_ENUM_NAME] = "@enumname",
		[NODE_DEFINED] = "@defined",
		[NODE_PROBEWRITE] = "@probewrite",
		[NODE_CONST] = "@const",
		[NODE_PERF] = "@perf",
		[NODE_ENTRY] = "@entry",
		[NODE_BUCKET] = "@bucket",
		[NODE_SEQUENCE] = "@sequence",
		[NODE_FALLBACK] = "@fallback",
		[NODE_DEFERRED_ERROR] = "@untranslatable",
		[NODE_BY_TYPE] = "@__by_type",
	};

	switch (node->kind) {
	case NODE_CALL:
		return node->name->text;
	case NODE_INVOKE:
		return node->routine->name;
	case NODE_EXTRACT:
		return extractor_name(node->number);
	case NODE_HISTOGRAM:
		return histogram_name(node->number);
	default:
		return node->kind < NODE_BLOCK ? names[node->kind] : NULL;
	}
}

static void print_infix(struct buffer *to, const struct node *node, const char *op,
			const char *suffix)
{
	print_operand(to, node->children[0]);
	buffer_printf(to, " %s%s ", op, suffix);
	if (node->kind == NODE_MATCH)
		print_string(to, node->text);
	else
		print_operand(to, node->children[1]);
}

static void print_operation(struct buffer *to, const struct node *node)
{
	switch (node->kind) {
	case NODE_UNARY:
	case NODE_ADDRESS:
		buffer_add_text(to, node->kind == NODE_ADDRESS ? "&" : token_spelling(node->op));
		return print_operand(to, node->children[0]);
	case NODE_BINARY:
	case NODE_LOGICAL:
		return print_infix(to, node, token_spelling(node->op), "");
	case NODE_TERNARY:
		print_infix(to, node, "?", "");
		buffer_add_text(to, " : ");
		return print_operand(to, node->children[2]);
	case NODE_MATCH:
		return print_infix(to, node, "=~", "");
	case NODE_ASSIGN:
		return print_infix(to, node, "=", "");
	case NODE_SAMPLE:
		return print_infix(to, node, "<<<", "");
	case NODE_UPDATE:
		if (!node->number)
			return print_infix(to, node, token_spelling(node->op), "=");
		print_operand(to, node->children[0]);
		return buffer_add_text(to, node->op == TOKEN_PLUS ? "++" : "--");
	default:
		return print_statement(to, node, 0);
	}
}

void print_expression(struct buffer *to, const struct node *node)
{
	if (call_name(node))
		return print_call(to, call_name(node), node);

	switch (node->kind) {
	case NODE_NUMBER:
		return buffer_printf(to, "%lld", node->number);
	case NODE_STRING:
		return print_string(to, node->text);
	case NODE_EMBEDDED:
		return buffer_printf(to, "%%{%s%%}", node->text);
	case NODE_WILDCARD:
		return buffer_add_text(to, "*");
	case NODE_NAME:
		return buffer_add_text(to, node->name->text);
	case NODE_TARGET:
	case NODE_GROUP:
		return buffer_printf(to, "%s%s", node->kind == NODE_GROUP ? "$$" : "$", node->text);
	case NODE_VARIABLE:
		buffer_add_text(to, node->variable->name);
		return node->count ? print_keys(to, node, 0) : (void)0;
	case NODE_INDEX:
		print_operand(to, node->children[0]);
		return print_keys(to, node, 1);
	case NODE_MEMBER:
		print_operand(to, node->children[0]);
		return buffer_printf(to, "->%s", node->text);
	case NODE_PRETTY:
		print_operand(to, node->children[0]);
		return buffer_add_text(to, node->number > 1 ? "$$" : "$");
	case NODE_IN:
		print_keys(to, node, 1);
		return buffer_printf(to, " in %s", node->children[0]->name->text);
	case NODE_HAS:
		print_keys(to, node, 0);
		return buffer_printf(to, " in %s", node->variable->name);
	case NODE_BUILTIN:
		buffer_add_text(to, "__builtin_");
		return print_call(to, tc_builtin_info(node->number)->name, node);
	case NODE_PRINT:
		return print_print(to, node);
	case NODE_LET:
		buffer_printf(to, "@let %s ", node->variable->name);
		return print_call(to, "", node);
	default:
		return print_operation(to, node);
	}
}

static void print_indent(struct buffer *to, u32 indent)
{
	enum { DEEPEST = 20 }; /* so that the text grows no faster than the tree */

	buffer_printf(to, "%*s", (int)min_t(u32, indent, DEEPEST) * 2, "");
}

/* Always with braces, so that no `else` changes hands. Does not end the line. */
static void print_block(struct buffer *to, const struct node *node, u32 indent)
{
	bool is_block = node && node->kind == NODE_BLOCK;

	buffer_add_text(to, "{\n");
	for (u32 i = 0; i < (is_block ? node->count : 1); i++) {
		const struct node *statement = is_block ? node->children[i] : node;

		if (statement) {
			print_indent(to, indent + 1);
			print_statement(to, statement, indent + 1);
		}
	}
	print_indent(to, indent);
	buffer_add_text(to, "}");
}

static void print_clause(struct buffer *to, const char *before, const struct node *node,
			 const char *after)
{
	buffer_add_text(to, before);
	if (node)
		print_expression(to, node);
	buffer_add_text(to, after);
}

static void print_foreach_head(struct buffer *to, const struct node *loop)
{
	u32 column = loop->number & ~TC_DESCENDING;
	const char *sign = loop->number & TC_DESCENDING ? "-" : "+";

	buffer_add_text(to, "foreach (");
	if (loop->children[FOREACH_VALUE])
		print_clause(to, "", loop->children[FOREACH_VALUE], " = ");
	for (u32 i = FOREACH_KEYS; i < loop->count; i++)
		print_clause(to, i == FOREACH_KEYS ? "[" : ", ", loop->children[i],
			     column == TC_COLUMN_KEY(i - FOREACH_KEYS) ? sign : "");
	print_clause(to, "] in ", loop->children[FOREACH_SOURCE], "");
	if (column > TC_COLUMN_VALUE)
		buffer_printf(to, " %s", extractor_name(column - TC_COLUMN_EXTRACT(0)));
	if (column >= TC_COLUMN_VALUE)
		buffer_add_text(to, sign);
	if (loop->children[FOREACH_LIMIT])
		print_clause(to, " limit ", loop->children[FOREACH_LIMIT], "");
	buffer_add_text(to, ") ");
}

static void print_compound(struct buffer *to, const struct node *node, u32 indent)
{
	struct node *const *children = node->children;

	switch (node->kind) {
	case NODE_IF:
		print_clause(to, "if (", children[0], ") ");
		print_block(to, children[1], indent);
		buffer_add_text(to, children[2] ? " else " : "");
		return children[2] ? print_block(to, children[2], indent) : (void)0;
	case NODE_LOOP:
		print_clause(to, "for (; ", children[0], "; ");
		print_clause(to, "", children[2], ") ");
		return print_block(to, children[1], indent);
	case NODE_FOREACH:
		print_foreach_head(to, node);
		return print_block(to, children[FOREACH_BODY], indent);
	case NODE_TRY:
		buffer_add_text(to, "try ");
		print_block(to, children[0], indent);
		print_clause(to, children[2] ? " catch (" : " catch ", children[2],
			     children[2] ? ") " : "");
		return print_block(to, children[1], indent);
	case NODE_BREAK:
		return buffer_add_text(to, "break;");
	case NODE_CONTINUE:
		return buffer_add_text(to, "continue;");
	case NODE_NEXT:
		return buffer_add_text(to, "next;");
	case NODE_RETURN:
		return print_clause(to, children[0] ? "return " : "return", children[0], ";");
	case NODE_DELETE:
		return print_clause(to, "delete ", children[0], ";");
	default:
		return print_block(to, node, indent);
	}
}

void print_statement(struct buffer *to, const struct node *node, u32 indent)
{
	if (!node)
		print_block(to, NULL, indent);
	else if (node->kind >= NODE_BLOCK)
		print_compound(to, node, indent);
	else
		print_clause(to, "", node, ";");
	buffer_add_text(to, "\n");
}

void print_body(struct buffer *to, const struct node *node)
{
	print_block(to, node, 0);
	buffer_add_text(to, "\n");
}
