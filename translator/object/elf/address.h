/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The three kinds of address, as types that the compiler keeps apart. */
#pragma once

#include "runtime/platform.h"

/* As one ELF file states it. A debug file's may differ from its binary's, after prelinking. */
struct link_address {
	u64 value;
};

/* From the start of the object; the kernel's count from _stext. Tables and sites hold these. */
struct object_address {
	u32 value;
};

/* In a live kernel or process. */
struct runtime_address {
	u64 value;
};

#define LINK_ADDRESS(number) ((struct link_address){ number })
#define OBJECT_ADDRESS(number) ((struct object_address){ number })
#define RUNTIME_ADDRESS(number) ((struct runtime_address){ number })

/* Returns false if address lies before base, or 4 GiB or more after it. */
static inline bool address_from_link(struct link_address base, struct link_address address,
				     struct object_address *ret)
{
	if (address.value < base.value || address.value - base.value > 0xffffffffU)
		return false;
	ret->value = (u32)(address.value - base.value);
	return true;
}

static inline struct link_address address_to_link(struct link_address base,
						  struct object_address address)
{
	return LINK_ADDRESS(base.value + address.value);
}

static inline struct runtime_address address_to_runtime(struct runtime_address base,
							struct object_address address)
{
	return RUNTIME_ADDRESS(base.value + address.value);
}

/* An object's run-time base, from one address that is known both ways. */
static inline struct runtime_address address_runtime_base(struct runtime_address live,
							  struct object_address same)
{
	return RUNTIME_ADDRESS(live.value - same.value);
}
