// SPDX-License-Identifier: GPL-2.0-or-later
#include "translator/instruction/semantics.h"

#include "translator/probes/binary/machine.h"

/* A direct call's target, which a module's file has only if both are in one section. */
static u32 call_target(struct binary *binary, const struct instruction *call)
{
	u32 target = call->target;
	const u8 *code = binary_bytes_at(binary, OBJECT_ADDRESS(call->address), sizeof(u32));

	if (binary->file->machine == TC_MACHINE_ARM64 && code && code[3] >> 2 == 0x25) {
		u32 word;

		memcpy(&word, code, sizeof(word));
		target = call->address + ((s32)(word << 6) >> 4);
	}
	return target == call->address || target == call->address + call->size ? 0 : target;
}

/* i386 code learns its address by a call of the next instruction, or of a thunk that loads it. */
static bool describe_own_address(struct binary *binary, struct effect *effect)
{
	struct instruction *call = &effect->instruction, load, next;

	if (call->target == call->address + call->size)
		effect_advance(effect, DWARF_ESP, sizeof(u32), -(s64)sizeof(u32));
	else if (decode(binary, call->target, &load) && load.operand.base == DWARF_ESP &&
		 load.operand.memory_size && !load.operand.displacement &&
		 decode(binary, call->target + load.size, &next) && next.flow == FLOW_RETURN)
		effect->written = load.written;
	else
		return false;
	call->flow = FLOW_ON;
	return true;
}

bool effect_at(struct binary *binary, u32 address, struct effect *ret)
{
	*ret = (struct effect){ 0 };
	if (!binary->file || !decode(binary, address, &ret->instruction))
		return false;
	if (ret->instruction.flow == FLOW_CALL && binary->file->machine == TC_MACHINE_I386 &&
	    describe_own_address(binary, ret))
		return true;
	if (ret->instruction.flow == FLOW_CALL)
		ret->instruction.target = call_target(binary, &ret->instruction);
	if (ret->instruction.flow == FLOW_NOP)
		return true;
	if (binary->file->machine == TC_MACHINE_ARM64)
		arm64_describe_effect(binary, ret);
	else
		x86_describe_effect(binary, ret);
	return true;
}

static u64 register_used(const struct datum *datum)
{
	return datum->kind >= DATUM_REGISTER ? register_bit(datum->number) : 0;
}

void effect_add(struct effect *effect, struct transfer transfer)
{
	if (!transfer.is_push)
		effect->read |= register_used(&transfer.left) | register_used(&transfer.right);
	if (transfer.to.kind == DATUM_MEMORY)
		effect->read |= register_used(&transfer.to);
	else
		effect->written |= register_used(&transfer.to);
	if (transfer.to.kind >= DATUM_REGISTER && effect->transfer_count < MAX_TRANSFERS)
		effect->transfers[effect->transfer_count++] = transfer;
}

void effect_advance(struct effect *effect, u8 number, u8 size, s64 distance)
{
	struct datum datum = datum_register(number, size);

	effect_add(effect, (struct transfer){ .op = TRANSFER_ADD,
					      .to = datum,
					      .left = datum,
					      .right = datum_constant(distance) });
}
