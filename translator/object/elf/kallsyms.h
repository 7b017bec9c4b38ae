/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The symbols that the running kernel lists for itself or for a module. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"
#include "base/vec.h"
#include "translator/object/elf/address.h"

struct listed_symbol {
	const char *name;
	struct object_address address;
	u32 size;  /* 0 if unknown */
	char type; /* nm's letter */
};

/* A zeroed struct is empty. */
struct listing {
	VEC(struct listed_symbol) symbols; /* in the kernel's order */
	struct buffer text;
};

/* From /proc/kallsyms, without modules and per-CPU variables. -EPERM if addresses are hidden. */
int listing_read_kallsyms(struct listing *listing, int fd, struct error *error);
/* From what TC_IOC_OPEN_PLACE gives for a module. */
int listing_read_module(struct listing *listing, int fd, struct error *error);
/* The first of that name, or NULL. Searches linearly. */
const struct listed_symbol *listing_find(const struct listing *listing, const char *name);
void listing_release(struct listing *listing);
