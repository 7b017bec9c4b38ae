// SPDX-License-Identifier: GPL-2.0-or-later
#include "translator/probes/variables/frame_base.h"

#include "translator/probes/abi/prologue.h"
#include "translator/probes/binary/machine.h"
#include "translator/probes/code/code.h"
#include "translator/probes/debuginfo/functions.h"
#include "translator/probes/types/die.h"

#define MAX_ROWS 4096
#define STACK_ALIGNMENT 16

struct frame_layout {
	u32 base; /* the register of DW_AT_frame_base; TC_NO_REGISTER if it is something else */
	bool has_size, has_pointer;
	s64 size;	    /* from the stack pointer in the body to the CFA */
	s64 pointer_offset; /* the same from the frame pointer */

	struct object_address followed_to;
	bool has_depth;
	s64 depth;
};

struct row {
	u32 base;
	s64 offset;
	s64 saved_size; /* of the area in which the return address and registers lie */
	u32 length;
};

static bool row_at(struct binary *binary, struct object_address address, struct row *ret)
{
	AUTO(freep) Dwarf_Frame *frame = binary_frame_at(binary, address);
	Dwarf_Addr start, end;
	Dwarf_Op *ops, room[3];
	size_t count;

	if (!frame || dwarf_frame_info(frame, &start, &end, NULL) < 0 ||
	    dwarf_frame_cfa(frame, &ops, &count) || count != 1 || ops->atom != DW_OP_bregx)
		return false;
	*ret = (struct row){ .base = ops->number,
			     .offset = (s64)ops->number2,
			     .length = end -
				       address_to_link(binary->file->link_base, address).value };
	for (int i = 0; i <= binary_abi(binary)->pc; i++) {
		if (!dwarf_frame_register(frame, i, room, &ops, &count) && count == 2 &&
		    ops->atom == DW_OP_call_frame_cfa)
			ret->saved_size = max_t(s64, ret->saved_size, -(s64)ops[1].number);
	}
	return true;
}

/*
 * On x86 the stack also grows where arguments are pushed. The prologue pushes the registers that it
 * saves and then takes one more step, if any. A function that makes calls is aligned after it.
 */
static s64 x86_frame_size(s64 saved_size, s64 next_size, s64 largest)
{
	if (next_size == largest || next_size % STACK_ALIGNMENT == 0 ||
	    saved_size % STACK_ALIGNMENT)
		return next_size;
	return saved_size;
}

static void read_rows(struct binary *binary, struct instance *function, struct frame_layout *layout)
{
	const struct abi *abi = binary_abi(binary);
	struct object_address address = function->entry;
	s64 saved_size = 0, largest = 0, next_size = 0;
	struct row row;

	for (u32 i = 0; i < MAX_ROWS; i++, address.value += row.length) {
		if (dwarf_haspc(&function->die, binary_to_dwarf(binary, address)) <= 0)
			break;
		if (!row_at(binary, address, &row) || !row.length)
			return;
		if (row.base != abi->sp) {
			layout->has_pointer = row.base == layout->base;
			layout->pointer_offset = row.offset;
			return;
		}
		largest = max_t(s64, largest, row.offset);
		/* LLVM says where registers are saved only once the prologue is done. */
		if (row.saved_size > saved_size) {
			saved_size = row.saved_size;
			next_size = row.offset > saved_size ? row.offset : 0;
		} else if (!next_size && row.offset > saved_size) {
			next_size = row.offset;
		}
	}
	layout->has_size = true;
	layout->size = largest;
	if (abi->machine == TC_MACHINE_ARM64)
		return;
	if (source_prologue_end(binary, function, &address) && row_at(binary, address, &row) &&
	    row.offset > abi->return_address_size)
		layout->size = row.offset;
	else if (next_size)
		layout->size = x86_frame_size(saved_size, next_size, largest);
}

static struct frame_layout *layout_of(struct probe_scope *scope)
{
	struct instance function = { .die = scope->instance.function,
				     .function = scope->instance.function };
	const Dwarf_Op *base =
		function.die.addr ? die_single_expression(&function.die, DW_AT_frame_base) : NULL;

	if (scope->frame_layout)
		return scope->frame_layout;

	struct frame_layout *layout = ARENA_NEW(&scope->probes->arena, struct frame_layout);
	layout->base = TC_NO_REGISTER;
	if (base && base->atom >= DW_OP_reg0 && base->atom <= DW_OP_reg31 &&
	    source_entry_of(scope->binary, &function.die, &function.entry)) {
		layout->base = base->atom - DW_OP_reg0;
		read_rows(scope->binary, &function, layout);
	}
	return scope->frame_layout = layout;
}

bool is_frame_register(struct probe_scope *scope, u32 number)
{
	u32 base = layout_of(scope)->base;

	return base != TC_NO_REGISTER &&
	       (number == base || number == binary_abi(scope->binary)->sp);
}

bool frame_register_offset(struct probe_scope *scope, u32 number, s64 *ret)
{
	const struct frame_layout *layout = layout_of(scope);
	bool is_sp = number == binary_abi(scope->binary)->sp;

	*ret = -(is_sp ? layout->size : layout->pointer_offset);
	return is_sp ? layout->has_size : layout->has_pointer;
}

/* Before version 15, LLVM's CFI for arm64 shows a frame in all code that follows the prologue's. */
bool frame_depth_by_code(struct probe_scope *scope, s64 *ret)
{
	struct frame_layout *layout = layout_of(scope);
	const struct abi *abi = binary_abi(scope->binary);
	struct object_address entry;

	if (abi->machine != TC_MACHINE_ARM64 || layout->base == TC_NO_REGISTER ||
	    !source_entry_of(scope->binary, &scope->instance.function, &entry))
		return false;
	if (layout->followed_to.value != scope->address.value) {
		AUTO(prologue_freep)
		struct prologue *prologue = prologue_follow(
			scope->binary, entry,
			(struct prologue_goal){ GOAL_ADDRESS_BEFORE_CALLS, scope->address });
		struct symbolic_byte top = byte_in_memory(prologue_register(prologue, abi->sp));

		layout->followed_to = scope->address;
		layout->has_depth =
			prologue_has_arrived(prologue) && register_of_fetch(top.base) == abi->sp;
		layout->depth = -(s64)top.offset;
	}
	*ret = layout->depth;
	return layout->has_depth;
}

bool frame_is_set_up(struct probe_scope *scope)
{
	s64 depth;

	if (frame_depth_by_code(scope, &depth))
		return depth;
	return instruction_frame_use(scope->binary, scope->address) != FRAME_NONE;
}
