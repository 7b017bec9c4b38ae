/* SPDX-License-Identifier: GPL-2.0-or-later */
/* An opener that shows the guests' kernel as if it were running here. */
#pragma once

#include "base/arena.h"
#include "base/table.h"
#include "runtime/platform.h"
#include "translator/files/opener.h"

struct lab_kernel {
	struct opener opener;
	const char *folder, *release, *vmlinux;
	bool has_debug_info;
	struct table files; /* made-up ones, by path */
	struct table opened;
	struct arena arena;
};

/* It has debug info, BTF, notes and kallsyms; no module is loaded, and there is no tracefs. */
struct lab_kernel *lab_kernel_new(void);
void lab_kernel_free(struct lab_kernel *kernel);
/* RELEASE in a path stands for the kernel's. NULL removes the file. */
void lab_kernel_set_file(struct lab_kernel *kernel, const char *path, const char *text);
void lab_kernel_set_bytes(struct lab_kernel *kernel, const char *path, const void *data,
			  size_t size);
/* Whether path has been asked for since the last such question. */
bool lab_kernel_was_opened(struct lab_kernel *kernel, const char *path);
