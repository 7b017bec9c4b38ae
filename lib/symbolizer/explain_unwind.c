// SPDX-License-Identifier: GPL-2.0-or-later
#include "runtime/tables/unwind.h"

#include "base/printable.h"
#include "lib/symbolizer/explain_unwind.h"

static const char *const found_by_names[] = {
	[TC_FOUND_BY_REGISTERS] = "registers",
	[TC_FOUND_BY_TABLE] = "table",
	[TC_FOUND_BY_FRAME_POINTER] = "frame pointer",
	[TC_FOUND_BY_KERNEL] = "kernel unwinder",
	[TC_FOUND_BY_SCRIPT] = "script",
};

static void add_register(struct buffer *to, enum tc_machine machine, u32 number)
{
	static const char *const x86_64[] = {
		"rax", "rdx", "rcx", "rbx", "rsi", "rdi", "rbp", "rsp"
	};
	static const char *const x86_32[] = {
		"eax", "ecx", "edx", "ebx", "esp", "ebp", "esi", "edi"
	};

	if (machine == TC_MACHINE_ARM64 && number == tc_machine_registers(machine).sp)
		buffer_add_text(to, "sp");
	else if (machine == TC_MACHINE_ARM64)
		buffer_printf(to, "x%u", number);
	else if (number < ARRAY_SIZE(x86_64))
		buffer_add_text(to, (machine == TC_MACHINE_I386 ? x86_32 : x86_64)[number]);
	else
		buffer_printf(to, "r%u", number);
}

static void add_cfa(struct buffer *to, enum tc_machine machine, const struct tc_rule *rule)
{
	bool is_loaded = rule->cfa_kind != TC_CFA_REGISTER;

	buffer_add_text(to, is_loaded ? "cfa=[" : "cfa=");
	add_register(to, machine, rule->cfa_register);
	if (rule->cfa_kind == TC_CFA_INDEXED) {
		buffer_add_text(to, "+");
		add_register(to, machine, rule->cfa_index);
		buffer_printf(to, "*%u", rule->cfa_scale);
	}
	buffer_printf(to, "%+d%s", rule->cfa_offset, is_loaded ? "]" : "");
	if (is_loaded && rule->cfa_addend)
		buffer_printf(to, "%+d", rule->cfa_addend);
}

static void add_save(struct buffer *to, enum tc_machine machine, enum tc_save_kind kind, int offset)
{
	struct tc_machine_registers registers = tc_machine_registers(machine);

	switch (kind) {
	case TC_SAVE_SAME:
		buffer_add_text(to, "=same");
		break;
	case TC_SAVE_UNDEFINED:
		buffer_add_text(to, "=undefined");
		break;
	case TC_SAVE_AT_CFA:
		buffer_printf(to, "=[cfa%+d]", offset);
		break;
	case TC_SAVE_AT_SP:
	case TC_SAVE_AT_FP:
		buffer_add_text(to, "=[");
		add_register(to, machine, kind == TC_SAVE_AT_SP ? registers.sp : registers.fp);
		buffer_printf(to, "%+d]", offset);
		break;
	case TC_SAVE_IN_REGISTER:
		buffer_add_text(to, "=");
		add_register(to, machine, offset);
		break;
	default:
		buffer_add_text(to, "=unsupported");
	}
}

static void add_saved_register(struct buffer *to, enum tc_machine machine, u32 number,
			       enum tc_save_kind kind, int offset)
{
	if (kind == TC_SAVE_SAME)
		return;
	buffer_add_text(to, " ");
	add_register(to, machine, number);
	add_save(to, machine, kind, offset);
}

static void add_rule(struct buffer *to, enum tc_machine machine, const struct tc_rule *rule)
{
	struct tc_machine_registers registers = tc_machine_registers(machine);

	if (rule->cfa_kind == TC_CFA_UNSUPPORTED) {
		buffer_add_text(to, "unsupported rule");
		return;
	}
	buffer_add_text(to, "rule ");
	add_cfa(to, machine, rule);
	buffer_add_text(to, " ra");
	add_save(to, machine, rule->ra_kind, rule->ra_offset);
	add_saved_register(to, machine, registers.fp, rule->fp_kind, rule->fp_offset);
	add_saved_register(to, machine, registers.aux, rule->aux_kind, rule->aux_offset);
	if (rule->flags & TC_RULE_SIGNAL)
		buffer_add_text(to, " signal-frame");
	if (rule->flags & TC_RULE_SIGNED_RETURN)
		buffer_add_text(to, " signed-return");
}

/* Adds the section's entry in the list of sources, which may name the file that it lies in. */
static void add_source(struct buffer *to, const char *sources, const char *section)
{
	const char *entry = (sources ? strstr(sources, section) : NULL) ?: section;
	const char *next = strstr(entry, ", .");

	buffer_add_text(to, " from ");
	buffer_add_printable(to, entry, next ? (size_t)(next - entry) : strlen(entry), "");
}

static void add_rule_and_source(struct buffer *to, const struct symbolizer_object *object,
				u32 address)
{
	const struct tc_rule *rule = tc_unwind_find(object->unwind, address);

	if (rule->cfa_kind == TC_CFA_NONE) {
		buffer_add_text(to, "no rule for this address");
		return;
	}
	add_rule(to, object->unwind->machine, rule);
	if (rule->flags & TC_RULE_FROM_CODE)
		buffer_add_text(to, " from the instructions");
	else
		add_source(to, object->unwind_source,
			   rule->flags & TC_RULE_FROM_DEBUG_FRAME ? ".debug_frame" : ".eh_frame");
}

void explain_unwind_frame(struct buffer *to, const struct symbolized_frame *frame)
{
	buffer_printf(to, " (found by %s; ",
		      frame->found_by < ARRAY_SIZE(found_by_names) ?
			      found_by_names[frame->found_by] :
			      "?");
	if (!frame->object)
		buffer_add_text(to, "in no known object");
	else if (!frame->object->unwind)
		buffer_add_text(to, "no unwind table");
	else
		add_rule_and_source(to, frame->object,
				    frame->name.object_offset - frame->is_return);
	buffer_add_text(to, ")");
}
