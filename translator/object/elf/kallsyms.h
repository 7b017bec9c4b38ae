/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The symbols that the running kernel lists for itself and its modules. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"
#include "base/vec.h"
#include "translator/object/elf/address.h"

struct kallsyms_entry {
	const char *name;
	const char *module; /* from kallsyms_read_all_modules(); else NULL */
	struct object_address address;
	u32 size;  /* 0 if unknown */
	char type; /* nm's letter */
};

/* A zeroed struct is empty. */
struct kallsyms {
	VEC(struct kallsyms_entry) symbols; /* in the kernel's order */
	struct buffer text;
};

/* From /proc/kallsyms, without modules and per-CPU variables. -EPERM if addresses are hidden. */
int kallsyms_read_kernel(struct kallsyms *kallsyms, int fd, struct error *error);
/*
 * The rest of /proc/kallsyms; nothing if addresses are hidden. An address is the low half of the
 * real one, and so serves only to order and compare those of one module.
 */
int kallsyms_read_all_modules(struct kallsyms *kallsyms, int fd, struct error *error);
/* From what TC_IOC_OPEN_MAPPED_OBJECT gives for a module. */
int kallsyms_read_module(struct kallsyms *kallsyms, int fd, struct error *error);
/* The first of that name, or NULL. Searches linearly. */
const struct kallsyms_entry *kallsyms_find(const struct kallsyms *kallsyms, const char *name);
void kallsyms_release(struct kallsyms *kallsyms);
