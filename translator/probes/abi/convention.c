// SPDX-License-Identifier: GPL-2.0-or-later
#include "translator/probes/abi/convention.h"

#include "runtime/stack/arm64.h"
#include "translator/probes/values/symbolic_byte.h"

const char in_float_register[] = "it is in a floating-point register that cannot be read here";
const char unclassified[] = "how it is passed cannot be told from the function's types";

static bool is_go(enum convention_kind kind)
{
	return kind == CONVENTION_GO || kind == CONVENTION_GO_STACK;
}

struct convention convention_start(struct binary *binary, enum convention_kind kind,
				   const struct probe_type *result)
{
	struct convention convention = { binary, kind, .is_lost = kind == CONVENTION_UNKNOWN };
	enum tc_machine machine = binary_abi(binary)->machine;
	struct location location;
	bool is_in_memory = false;

	/* On x86, a result in memory has its address passed as a first, hidden argument. */
	if (!is_go(kind) && machine != TC_MACHINE_ARM64 && type_strip(result)->kind != TYPE_VOID)
		convention.is_lost |= convention_result(binary, kind, result, &location,
							&is_in_memory) == unclassified;
	if (is_in_memory && machine == TC_MACHINE_I386)
		convention.stack_bytes = sizeof(u32);
	else if (is_in_memory)
		convention.integer_registers = 1;
	return convention;
}

/* The kernel's vector registers cannot be read. */
static const char *check_readable(const struct location *location)
{
	VEC_FOR_EACH(part, &location->parts) {
		if (part->kind != PART_MISSING)
			return NULL;
	}
	return location->parts.count ? in_float_register : NULL;
}

const char *convention_next(struct convention *convention, const struct probe_type *type,
			    struct location *ret)
{
	bool is_arm64 = binary_abi(convention->binary)->machine == TC_MACHINE_ARM64;

	*ret = (struct location){ 0 };
	if (convention->is_lost)
		return unclassified;

	const char *problem = is_go(convention->kind) ? go_next(convention, type, ret) :
			      is_arm64		      ? arm64_next(convention, type, ret) :
							x86_next(convention, type, ret);
	convention->is_lost = problem;
	return problem ?: check_readable(ret);
}

const char *convention_result(struct binary *binary, enum convention_kind kind,
			      const struct probe_type *type, struct location *ret,
			      bool *ret_is_in_memory)
{
	*ret = (struct location){ 0 };
	*ret_is_in_memory = false;
	return (binary_abi(binary)->machine == TC_MACHINE_ARM64 ? arm64_result(binary, type, ret, ret_is_in_memory) : x86_result(binary, kind, type, ret, ret_is_in_memory)) ?:
		       check_readable(ret);
}

void convention_add_register(struct binary *binary, u32 number, u64 size, struct location *to)
{
	for (u32 byte = 0; byte < size; byte += sizeof(u64)) {
		struct location_part part = { .width = 8 * min_t(u64, size - byte, sizeof(u64)) };

		if (number < FIRST_VECTOR ||
		    (number < ALL_REGISTER_COUNT && binary_is_user(binary))) {
			part.kind = PART_COMPUTED;
			part.fetch = byte_in_register(binary->probes, number, byte).base;
		}
		VEC_PUSH_IN(&binary->probes->arena, &to->parts, part);
	}
}

const struct fetch *convention_take_stack(struct convention *convention, u64 size, u64 alignment)
{
	struct probes *probes = convention->binary->probes;
	const struct abi *abi = binary_abi(convention->binary);
	u64 offset = ALIGN(convention->stack_bytes, max_t(u64, alignment, abi->word_size));

	convention->stack_bytes = offset + size;
	return fetch_with(probes, FETCH_ADD, fetch_register(probes, abi->sp),
			  (s64)(abi->return_address_size + offset));
}

u64 location_registers(const struct location *location)
{
	u64 registers = 0;

	VEC_FOR_EACH(part, &location->parts)
		registers |= register_bit(register_of_fetch(byte_in_memory(part->fetch).base));
	return registers;
}
