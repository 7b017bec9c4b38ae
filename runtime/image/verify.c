// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The verifier. Every slot has one type for its whole function and starts out empty, so each
 * instruction can be checked by itself, whatever path leads to it.
 */
#include "runtime/image/builtins.h"
#include "runtime/image/format.h"

/* Formats and regexes may overlap, so their total size is bounded apart from the image's. */
#define INSNS_PER_YIELD 1024
#define MAX_SCANNED TC_MAX_IMAGE_SIZE

struct verifier {
	const struct tc_image *image;
	const struct tc_function *function;
	const struct tc_insn *insn;
	u32 at;				 /* the instruction's number in its function */
	char types[TC_MAX_OPERANDS + 1]; /* of its operands */
	char result;
	u64 scanned;
};

/* Each check returns what is wrong, or NULL. */
#define REQUIRE(condition, complaint)     \
	do {                              \
		if (!(condition))         \
			return complaint; \
	} while (0)

static bool in_section(const struct verifier *v, enum tc_section_kind kind, u64 first, u64 count)
{
	return first + count <= v->image->counts[kind];
}

static bool is_one_of(char type, const char *types)
{
	return type && strchr(types, type);
}

static bool is_type_list(const struct verifier *v, u32 offset, const char *allowed, u32 longest)
{
	const char *types = tc_image_text(v->image, offset);

	for (u32 i = 0; types && i <= longest; i++)
		if (!is_one_of(types[i], allowed))
			return !types[i];
	return false;
}

static bool is_constant(const struct verifier *v, u32 operand)
{
	u32 index = TC_OPERAND_INDEX(operand);

	switch (TC_OPERAND_KIND(operand)) {
	case TC_LONG_CONST:
		return in_section(v, TC_SECTION_LONGS, index, 1);
	case TC_STRING_CONST:
		return in_section(v, TC_SECTION_STRINGS, index, 1);
	case TC_EMPTY_STACK:
	case TC_WILDCARD:
		return !index;
	default:
		return false;
	}
}

static bool is_slot(const struct verifier *v, u32 operand)
{
	return TC_OPERAND_KIND(operand) < TC_SLOT_KINDS &&
	       TC_OPERAND_INDEX(operand) < v->function->slots[TC_OPERAND_KIND(operand)];
}

static const char *check_string(struct verifier *v, u32 number)
{
	const char *text = tc_image_text(v->image, v->image->strings[number]);

	REQUIRE(text, "it lies outside the text");
	v->scanned += strlen(text);
	return NULL;
}

static const char *check_global(struct verifier *v, u32 number)
{
	const struct tc_global *global = &v->image->globals[number];

	REQUIRE(number < TC_MAX_GLOBALS, "there are too many globals");
	REQUIRE(tc_image_text(v->image, global->name), "its name lies outside the text");
	REQUIRE(is_type_list(v, global->keys, "lsk", TC_MAX_KEYS), "its keys are not valid");
	REQUIRE(is_one_of(global->type, "lska"), "its type is unknown");
	REQUIRE(global->flags < TC_GLOBAL_COMPARED * 2 && !global->style.reserved,
		"a flag is unknown");
	REQUIRE(global->style.bar_width <= TC_MAX_BAR_WIDTH, "its bars are too wide");
	REQUIRE(!(global->flags & TC_GLOBAL_COUNTER) || is_one_of(global->type, "la"),
		"only numbers can add up");
	REQUIRE(global->variance_shift <= 62, "its variance shift is above 62");
	REQUIRE(global->histogram == TC_HISTOGRAM_NONE ||
			(global->type == 'a' && tc_histogram_buckets(global)),
		"its histogram is not valid, or has too many buckets");
	REQUIRE(global->initial == TC_NONE ||
			(!v->image->text[global->keys] && is_constant(v, global->initial) &&
			 tc_operand_type(global->initial) == (char)global->type),
		"its initial value is not a constant of its type");
	return NULL;
}

static const char *check_format(struct verifier *v, u32 number)
{
	const struct tc_format *format = &v->image->formats[number];
	const char *text = tc_image_text(v->image, format->text), *why;

	REQUIRE(text, "it lies outside the text");
	v->scanned += strlen(text);
	REQUIRE(tc_format_types(text, v->types, &why) >= 0, why);
	REQUIRE(tc_format_accepts(v->types, tc_image_text(v->image, format->types)),
		"its types do not fit its conversions");
	REQUIRE(!tc_format_reads_memory(text) || !strpbrk(v->image->text + format->types, "kK"),
		"it both reads memory and takes a stack");
	return NULL;
}

/* A step may be reached in the middle of a set, so the matcher checks each one that it takes. */
static const char *check_regex(struct verifier *v, u32 number)
{
	const struct tc_regex *regex = &v->image->regexes[number];

	REQUIRE(regex->step_count && regex->step_count <= TC_MAX_REGEX_STEPS &&
			in_section(v, TC_SECTION_REGEX_STEPS, regex->first_step, regex->step_count),
		"its steps are out of range");
	REQUIRE(regex->groups, "it has no groups");
	return NULL;
}

static const char *check_function(struct verifier *v, u32 number)
{
	const struct tc_function *function = &v->image->functions[number];
	u32 first = number ? function[-1].first_insn + function[-1].insn_count : 0;
	u32 parameters[TC_SLOT_KINDS] = {};
	const char *types;

	REQUIRE(number < TC_MAX_FUNCTIONS, "there are too many functions");
	REQUIRE(function->first_insn == first && function->insn_count &&
			in_section(v, TC_SECTION_INSNS, first, function->insn_count),
		"its instructions are out of place");
	REQUIRE(!tc_op_falls_through(v->image->insns[first + function->insn_count - 1].op),
		"it runs past its end");
	REQUIRE(function->slots[TC_LONG_SLOT] + function->slots[TC_STACK_SLOT] <=
				TC_MAX_WORD_SLOTS &&
			function->slots[TC_STRING_SLOT] <= TC_MAX_STRING_SLOTS &&
			function->slots[TC_ITERATOR] <= TC_MAX_ITERATORS,
		"it has too many variables");
	REQUIRE(is_one_of(function->result, "lskv"), "its result's type is unknown");
	REQUIRE(is_type_list(v, function->parameters, "lsk", TC_MAX_OPERANDS),
		"its parameters are not valid");

	types = v->image->text + function->parameters;
	for (const char *type = types; *type; type++)
		REQUIRE(parameters[tc_slot_kind(*type)]++ < function->slots[tc_slot_kind(*type)],
			"a parameter has no slot");
	REQUIRE(!function->reserved &&
			(!function->flags || (function->flags & TC_FUNCTION_HANDLER &&
					      function->flags < TC_FUNCTION_EVENTS * 2)),
		"its flags are not valid");
	REQUIRE(!function->flags || (!*types && function->result == 'v'),
		"a handler has parameters or a result");
	return NULL;
}

/* Compares the operands from `first` on, and the result, which is any one of `results`. */
static const char *signature(const struct verifier *v, u32 first, const char *operands,
			     const char *results)
{
	REQUIRE(!strcmp(v->types + first, operands), "its operands have the wrong types");
	REQUIRE(is_one_of(v->result, results), "its result has the wrong type");
	return NULL;
}

#define TYPES(...) ((const char[]){ __VA_ARGS__, 0 })

static bool is_column(const struct verifier *v, const struct tc_global *global, u32 column,
		      char *ret_type)
{
	const char *keys = v->image->text + global->keys;

	if (column >= TC_COLUMN_KEY(0) && column < TC_COLUMN_KEY(strlen(keys))) {
		*ret_type = keys[column - TC_COLUMN_KEY(0)];
		return true;
	}
	if (global->type != 'a') {
		*ret_type = global->type;
		return column == TC_COLUMN_VALUE;
	}
	*ret_type = 'l';
	if (column == TC_COLUMN_EXTRACT(TC_EXTRACT_VARIANCE))
		return global->flags & TC_GLOBAL_VARIANCE;
	return column >= TC_COLUMN_EXTRACT(0) && column < TC_COLUMN_EXTRACT(TC_EXTRACTORS);
}

static const char *check_iterator_insn(const struct verifier *v, const struct tc_global *global)
{
	char type;

	if (v->insn->op == TC_OP_FOREACH_NEXT)
		return signature(v, 0, "i", "v");
	REQUIRE(is_column(v, global, v->insn->mode, &type), "its column does not exist");
	return signature(v, 0, "i", TYPES(type));
}

static const char *check_global_insn(const struct verifier *v)
{
	const struct tc_insn *insn = v->insn;
	const struct tc_global *global;
	bool takes_pattern = insn->op == TC_OP_HAS || insn->op == TC_OP_DELETE ||
			     insn->op == TC_OP_FOREACH_START;
	const char *keys;
	u32 count = 0;
	char type;

	REQUIRE(in_section(v, TC_SECTION_GLOBALS, insn->index, 1), "its global does not exist");
	global = &v->image->globals[insn->index];
	if (insn->op == TC_OP_FOREACH_NEXT || insn->op == TC_OP_FOREACH_GET)
		return check_iterator_insn(v, global);
	if (insn->op == TC_OP_DELETE && !insn->operand_count)
		return signature(v, 0, "", "v");

	for (keys = v->image->text + global->keys; keys[count]; count++)
		REQUIRE(v->types[count] == keys[count] || (takes_pattern && v->types[count] == '*'),
			"its keys have the wrong types");
	REQUIRE(count || !takes_pattern, "its global is not an array");

	switch (insn->op) {
	case TC_OP_GET:
		return signature(v, count, "", TYPES(global->type));
	case TC_OP_SET:
		return signature(v, count, TYPES(global->type), "v");
	case TC_OP_INCREASE:
		REQUIRE(global->type == 'l', "its global is not a number");
		return signature(v, count, "l", "lv");
	case TC_OP_SAMPLE:
		REQUIRE(global->type == 'a', "its global is not an aggregate");
		return signature(v, count, "l", "v");
	case TC_OP_EXTRACT:
		REQUIRE(is_column(v, global, TC_COLUMN_EXTRACT(insn->mode), &type),
			"its global has no such extractor");
		return signature(v, count, "", "l");
	case TC_OP_HAS:
		return signature(v, count, "", "l");
	case TC_OP_DELETE:
		return signature(v, count, "", "v");
	case TC_OP_BUCKET:
		REQUIRE(global->histogram, "its global has no histogram");
		return signature(v, count, "l", "l");
	case TC_OP_PRINT_HISTOGRAM:
		REQUIRE(global->histogram, "its global has no histogram");
		return signature(v, count, "", "sv");
	default:
		REQUIRE(insn->mode == TC_UNSORTED ||
				is_column(v, global, insn->mode & ~TC_DESCENDING, &type),
			"its order does not exist");
		return signature(v, count, v->types[count] ? "l" : "", "i");
	}
}

static const char *check_call(const struct verifier *v)
{
	const struct tc_function *callee;

	REQUIRE(in_section(v, TC_SECTION_FUNCTIONS, v->insn->index, 1),
		"its function does not exist");
	callee = &v->image->functions[v->insn->index];
	REQUIRE(!callee->flags, "it calls a handler");
	return signature(v, 0, v->image->text + callee->parameters, TYPES(callee->result, 'v'));
}

static const char *check_print(const struct verifier *v)
{
	char types[TC_MAX_OPERANDS + 1] = {};
	const char *declared;

	REQUIRE(in_section(v, TC_SECTION_FORMATS, v->insn->index, 1), "its format does not exist");
	declared = v->image->text + v->image->formats[v->insn->index].types;
	for (u32 i = 0; declared[i]; i++)
		types[i] = declared[i] == TC_ARGUMENT_SIMPLE_STACK ? 'k' : declared[i];
	return signature(v, 0, types, strchr(types, 'k') ? "v" : "sv");
}

static const char *check_operation(const struct verifier *v)
{
	const struct tc_insn *insn = v->insn;
	const struct tc_builtin_info *builtin;
	char first = is_one_of(v->types[0], "lsk") ? v->types[0] : 'l';

	switch (insn->op) {
	case TC_OP_MOVE:
		return signature(v, 0, TYPES(first), TYPES(first));
	case TC_OP_UNARY:
		REQUIRE(insn->mode < TC_UNARY_COUNT, "its operator is unknown");
		return signature(v, 0, "l", "l");
	case TC_OP_BINARY:
		REQUIRE(insn->mode < TC_BINARY_COUNT, "its operator is unknown");
		return signature(v, 0, "ll", "l");
	case TC_OP_COMPARE:
	case TC_OP_JUMP_IF:
		REQUIRE(insn->mode < TC_COMPARISON_COUNT, "its comparison is unknown");
		return signature(v, 0, TYPES(first, first), insn->op == TC_OP_COMPARE ? "l" : "v");
	case TC_OP_CONCAT:
		return signature(v, 0, "ss", "s");
	case TC_OP_JUMP:
		return signature(v, 0, "", "v");
	case TC_OP_CALL:
		return check_call(v);
	case TC_OP_RETURN:
		return signature(v, 0, TYPES(insn->operand_count ? v->function->result : 0), "v");
	case TC_OP_DECLINE:
		REQUIRE(!v->function->flags, "a handler cannot decline");
		return signature(v, 0, "", "v");
	case TC_OP_BUILTIN:
		builtin = tc_builtin_info(insn->index);
		REQUIRE(builtin, "its built-in is unknown to this version");
		return signature(v, 0, builtin->arguments, TYPES(builtin->result, 'v'));
	case TC_OP_CAUGHT:
		return signature(v, 0, "", "s");
	case TC_OP_PRINT:
		return check_print(v);
	case TC_OP_MATCH:
		REQUIRE(in_section(v, TC_SECTION_REGEXES, insn->index, 1),
			"its regex does not exist");
		return signature(v, 0, "s", "l");
	default:
		REQUIRE(tc_op_names_global(insn->op), "its operation is unknown");
		return check_global_insn(v);
	}
}

static bool leads_forward(const struct verifier *v, u32 target)
{
	return target > v->at && target < v->function->insn_count;
}

static bool has_valid_target(const struct verifier *v)
{
	u32 target = v->insn->target;

	switch (v->insn->op) {
	case TC_OP_JUMP:
	case TC_OP_JUMP_IF:
		return target < v->function->insn_count;
	case TC_OP_FOREACH_NEXT:
		return leads_forward(v, target);
	case TC_OP_CALL:
		return target == TC_NONE || leads_forward(v, target);
	default:
		return target == TC_NONE;
	}
}

static const char *check_insn(struct verifier *v)
{
	const struct tc_insn *insn = v->insn;

	REQUIRE(insn->operand_count <= TC_MAX_OPERANDS, "it has too many operands");
	REQUIRE(in_section(v, TC_SECTION_OPERANDS, insn->first_operand, insn->operand_count),
		"its operands lie outside their section");
	for (u32 i = 0; i < insn->operand_count; i++) {
		u32 operand = tc_insn_operands(v->image, insn)[i];

		REQUIRE(is_slot(v, operand) || is_constant(v, operand),
			"an operand does not exist");
		v->types[i] = tc_operand_type(operand);
	}
	v->types[insn->operand_count] = 0;

	REQUIRE(insn->result == TC_NONE || is_slot(v, insn->result), "its result is not a slot");
	v->result = tc_operand_type(insn->result);
	REQUIRE(has_valid_target(v), "its target is not valid");
	REQUIRE(insn->on_error == TC_NONE || leads_forward(v, insn->on_error),
		"its catch does not lie ahead");
	REQUIRE(insn->position == TC_NONE || insn->position < TC_MAX_POSITION,
		"its position is out of range");
	return check_operation(v);
}

static const struct {
	enum tc_section_kind section;
	const char *name;
	const char *(*check)(struct verifier *v, u32 number);
} declarations[] = {
	{ TC_SECTION_STRINGS, "string", check_string },
	{ TC_SECTION_GLOBALS, "global", check_global },
	{ TC_SECTION_FORMATS, "format", check_format },
	{ TC_SECTION_REGEXES, "regex", check_regex },
	{ TC_SECTION_FUNCTIONS, "function", check_function },
};

int tc_image_verify(const struct tc_image *image, char *why, size_t why_size)
{
	struct verifier v = { .image = image };
	const char *complaint;
	u32 checked = 0;

	for (u32 kind = 0; kind < ARRAY_SIZE(declarations); kind++) {
		for (u32 i = 0; i < image->counts[declarations[kind].section]; i++) {
			complaint = v.scanned > MAX_SCANNED ? "there is too much text" :
							      declarations[kind].check(&v, i);
			if (complaint) {
				snprintf(why, why_size, "%s %u: %s", declarations[kind].name, i,
					 complaint);
				return -EINVAL;
			}
		}
	}

	for (u32 i = 0; i < image->counts[TC_SECTION_FUNCTIONS]; i++) {
		v.function = &image->functions[i];
		for (v.at = 0; v.at < v.function->insn_count; v.at++) {
			if (checked % INSNS_PER_YIELD == 0)
				tc_yield();
			v.insn = &image->insns[checked++];
			complaint = check_insn(&v);
			if (complaint) {
				snprintf(why, why_size, "function %u, instruction %u (op %u): %s",
					 i, v.at, v.insn->op, complaint);
				return -EINVAL;
			}
		}
	}
	if (checked != image->counts[TC_SECTION_INSNS]) {
		snprintf(why, why_size, "instruction %u belongs to no function", checked);
		return -EINVAL;
	}
	return 0;
}
