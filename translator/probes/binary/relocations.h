/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What the dynamic linker puts into the words of a program or a library. */
#pragma once

#include "translator/probes/binary/binary.h"

struct relocation {
	struct link_address address;
	const char *symbol;	  /* NULL for an address in the file itself */
	bool is_ifunc;		  /* that address is a resolver's */
	bool is_foreign_function; /* the symbol is a function that the file does not define */
	bool has_addend;	  /* else the file holds the address at the address */
	struct link_address addend;
};

/* NULL if that word is left as it is. */
const struct relocation *relocation_at(struct binary *binary, struct link_address address);
/* Where in the file that word points once it is loaded. False if it points elsewhere. */
bool relocated_pointer(struct binary *binary, struct object_address address,
		       struct object_address *ret);
