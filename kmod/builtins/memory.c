// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Built-ins that read foreign memory. None pages anything in; a bad address is the script's error.
 */
#include "kmod/task/page_cache.h"
#include "kmod/task/user_memory.h"
#include "runtime/exec/host.h"
#include "runtime/exec/run.h"

/* A power of two, so that an aligned piece never crosses a page. */
#define PIECE_SIZE PAGE_CACHE_PIECE
/* Of the fault that fails, and of the lookup. */
#define ABSENT_PAGE_COST 2500

enum space { KERNEL_SPACE, USER_SPACE };

static __always_inline bool copy_user(struct tc_context *context, void *to, u64 address,
				      size_t size)
{
	if (page_cache_read_again(to, address, size) ||
	    likely(!read_user_nofault(to, address, size)))
		return true;
	tc_charge(tc_lane_of(context), ABSENT_PAGE_COST);
	return page_cache_read(to, address, size);
}

/* to is on the stack, where the checks of hardened usercopy take no lock. */
static bool copy_in(struct tc_context *context, enum space space, void *to, u64 address,
		    size_t size)
{
	bool is_copied = space == USER_SPACE ?
				 copy_user(context, to, address, size) :
				 !copy_from_kernel_nofault(to, (const void *)address, size);

	if (unlikely(!is_copied))
		tc_raise(context, "%s address 0x%llx cannot be read",
			 space == USER_SPACE ? "user" : "kernel", address);
	return is_copied;
}

static s64 read_integer(struct tc_context *context, enum space space, u64 address, u64 size)
{
	u64 value = 0;

	if (unlikely(!size || size > sizeof(value))) {
		tc_raise(context, "an integer cannot have %lld bytes", size);
		return 0;
	}
	return copy_in(context, space, &value, address, size) ? value : 0;
}

static void read_string(struct tc_context *context, enum space space, char *result, u64 address,
			u64 longest)
{
	size_t limit = min_t(u64, longest, context->string_size - 1), length = 0;

	while (length < limit) {
		size_t size =
			min_t(size_t, PIECE_SIZE - (address + length) % PIECE_SIZE, limit - length);
		char piece[PIECE_SIZE];
		size_t used;

		if (!copy_in(context, space, piece, address + length, size))
			break;
		used = strnlen(piece, size);
		memcpy(result + length, piece, used);
		length += used;
		if (used < size)
			break;
	}
	result[length] = '\0';
}

s64 tc_builtin_read_kernel(struct tc_context *context, s64 address, s64 size)
{
	return read_integer(context, KERNEL_SPACE, address, size);
}

s64 tc_builtin_read_user(struct tc_context *context, s64 address, s64 size)
{
	return read_integer(context, USER_SPACE, address, size);
}

void tc_builtin_read_kernel_string(struct tc_context *context, char *result, s64 address,
				   s64 longest)
{
	read_string(context, KERNEL_SPACE, result, address, longest);
}

void tc_builtin_read_user_string(struct tc_context *context, char *result, s64 address, s64 longest)
{
	read_string(context, USER_SPACE, result, address, longest);
}
