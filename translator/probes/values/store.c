// SPDX-License-Identifier: GPL-2.0-or-later
/* Writing to a target variable. */
#include "translator/probes/probes.h"
#include "translator/probes/values/value.h"

/* word with `width` bits from `first` upwards replaced by the lowest of `bits`. */
static const struct fetch *merge(struct probes *probes, const struct fetch *word, u64 first,
				 u64 width, const struct fetch *bits)
{
	u64 mask = U64_MAX >> (64 - width) << first;

	if (width == 64)
		return bits;
	bits = fetch_with(probes, FETCH_SHIFT_LEFT, bits, (s64)first);
	return fetch_binary(probes, FETCH_OR, fetch_with(probes, FETCH_AND, word, (s64)~mask),
			    fetch_with(probes, FETCH_AND, bits, (s64)mask));
}

static struct probe_store store_in_memory(const struct probe_type *type,
					  const struct fetch *address, u64 bit, u64 width,
					  const struct fetch *bits)
{
	struct probes *probes = type->source->probes;
	bool is_user = type->source->is_user;
	struct probe_store store = {
		.builtin = is_user ? "write_user" : "write_kernel",
		.address = fetch_with(probes, FETCH_ADD, address, (s64)(bit / 8)),
		.word = bits,
	};
	u32 size = 1;

	while (8ULL * size < bit % 8 + width)
		size *= 2;
	store.size = fetch_constant(probes, size);
	if (8ULL * size != width)
		store.word = merge(probes, fetch_memory(probes, is_user, store.address, size),
				   bit % 8, width, bits);
	return store;
}

static const char *register_setter(const struct location_part *part)
{
	if (part->is_copy || part->fetch->kind != FETCH_CALL)
		return NULL;
	if (!strcmp(part->fetch->builtin, "register"))
		return "set_register";
	return strcmp(part->fetch->builtin, "syscall_argument") ? NULL : "set_syscall_argument";
}

static struct probe_store store_in_register(const struct probe_value *value,
					    const struct location_part *part, u64 bit, u64 width,
					    const struct fetch *bits)
{
	const struct probe_type *type = type_strip(value->type);
	struct probes *probes = type->source->probes;

	/* Compiled code may count on a char or a short having been widened to an int. */
	if (!value->is_member && width < 32) {
		bits = fetch_bits(probes, bits, 0, width, type->is_signed);
		width = 32;
	}
	return (struct probe_store){
		.builtin = register_setter(part),
		.address = part->fetch->left,
		.word = merge(probes, part->fetch, bit, width, bits),
	};
}

int probe_write(const struct probe_value *value, const struct fetch *bits, struct probe_store *ret,
		struct error *error)
{
	const struct probe_type *type = type_strip(value->type);
	u64 width = value->bit_size ?: 8 * type->size, bit;
	struct probe_integer old;

	if (!type_is_scalar(type) && type->kind != TYPE_FLOAT)
		return error_set(error, -EINVAL, "a value of type '%s' cannot be assigned",
				 type_name(value->type));

	int err = probe_read(value, &old, error);
	if (err)
		return err;

	const struct location_part *part = value_find_part(value, width, &bit);
	if (!part)
		return error_set(
			error, -EINVAL,
			"this cannot be assigned: here it is split over several locations");
	if (part->kind == PART_IN_MEMORY)
		*ret = store_in_memory(type, part->fetch, bit, width, bits);
	else if (part->setter)
		*ret = (struct probe_store){ .builtin = part->setter, .word = bits };
	else if (register_setter(part))
		*ret = store_in_register(value, part, bit, width, bits);
	else
		return error_set(
			error, -EINVAL,
			"this cannot be assigned: here it is a copy or a computed value, with no storage of its own");
	return 0;
}
