// SPDX-License-Identifier: GPL-2.0-or-later
#include "translator/instruction/semantics.h"

static u64 register_used(const struct transfer_operand *operand)
{
	return operand->kind >= OPERAND_REGISTER ? register_bit(operand->number) : 0;
}

void semantics_add(struct semantics *semantics, struct transfer transfer)
{
	if (!transfer.is_push)
		semantics->read |= register_used(&transfer.left) | register_used(&transfer.right);
	if (transfer.to.kind == OPERAND_MEMORY)
		semantics->read |= register_used(&transfer.to);
	else
		semantics->written |= register_used(&transfer.to);
	if (transfer.to.kind >= OPERAND_REGISTER && semantics->transfer_count < MAX_TRANSFERS)
		semantics->transfers[semantics->transfer_count++] = transfer;
}

void semantics_advance(struct semantics *semantics, u8 number, u8 size, s64 distance)
{
	struct transfer_operand operand = register_operand(number, size);

	semantics_add(semantics, (struct transfer){ .op = TRANSFER_ADD,
						    .to = operand,
						    .left = operand,
						    .right = constant_operand(distance) });
}
