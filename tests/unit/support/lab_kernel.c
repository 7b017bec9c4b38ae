// SPDX-License-Identifier: GPL-2.0-or-later
#include "tests/unit/support/lab_kernel.h"

#include <fcntl.h>
#include <sys/utsname.h>

#include "tests/unit/support/common.h"
#include "translator/object/elf/file.h"

struct made_up_file {
	const void *data;
	size_t size;
};

static const char *replaced(struct arena *arena, const char *text, const char *old, const char *new)
{
	const char *at = strstr(text, old);

	return at ? arena_printf(arena, "%.*s%s%s", (int)(at - text), text, new, at + strlen(old)) :
		    text;
}

static int open_in_lab(void *arg, const char *asked)
{
	struct lab_kernel *kernel = arg;
	struct utsname names;

	uname(&names);
	const char *path = replaced(&kernel->arena, asked, names.release, "RELEASE");
	const struct made_up_file *file = table_get_name(&kernel->files, path);

	table_put_name(&kernel->opened, path, kernel);
	if (file)
		return fd_holding(file->data, file->size);
	if (!kernel->has_debug_info && strstr(path, "/usr/lib/debug"))
		return -ENOENT;
	path = replaced(&kernel->arena, path, "RELEASE", kernel->release);
	return opener_open(&direct_opener,
			   arena_printf(&kernel->arena, "%s%s", kernel->folder, path));
}

void lab_kernel_set_bytes(struct lab_kernel *kernel, const char *path, const void *data,
			  size_t size)
{
	struct made_up_file file = { arena_memdup(&kernel->arena, data, size), size };

	table_put_name(&kernel->files, path, arena_memdup(&kernel->arena, &file, sizeof(file)));
}

void lab_kernel_set_file(struct lab_kernel *kernel, const char *path, const char *text)
{
	if (text)
		lab_kernel_set_bytes(kernel, path, text, strlen(text));
	else
		table_remove(&kernel->files, path, strlen(path));
}

static void show_section(struct lab_kernel *kernel, struct elf_file *vmlinux, const char *section,
			 const char *path)
{
	Elf_Data *data = elf_rawdata(elf_file_section(vmlinux, section), NULL);

	assert_non_null(data);
	lab_kernel_set_bytes(kernel, path, data->d_buf, data->d_size);
}

struct lab_kernel *lab_kernel_new(void)
{
	struct lab_kernel *kernel = NEW(struct lab_kernel);
	struct arena *arena = &kernel->arena;
	AUTO(elf_file_freep) struct elf_file *vmlinux = NULL;

	kernel->opener = (struct opener){ open_in_lab, kernel };
	kernel->has_debug_info = true;
	kernel->folder = shell_output_in(arena, "dirname -z \"$(tests/vm --print-kdir)\"");
	kernel->release =
		shell_output_in(arena, "printf %%s $(ls '%s/lib/modules')", kernel->folder);
	kernel->vmlinux = arena_printf(arena, "%s/usr/lib/debug/boot/vmlinux-%s", kernel->folder,
				       kernel->release);
	assert_int_equal(elf_file_open_path(&direct_opener, kernel->vmlinux, ELF_FILE_KERNEL,
					    &vmlinux, NULL),
			 0);
	show_section(kernel, vmlinux, ".notes", "/sys/kernel/notes");
	show_section(kernel, vmlinux, ".BTF", "/sys/kernel/btf/vmlinux");
	lab_kernel_set_file(
		kernel, "/proc/kallsyms",
		shell_output_in(arena, "LC_ALL=C nm -n %s | grep '^ffff'", kernel->vmlinux));
	lab_kernel_set_file(kernel, "/lib/modules/RELEASE/modules.dep",
			    shell_output_in(arena, "sed 's/$/:/' %s/lib/modules/%s/modules.order",
					    kernel->folder, kernel->release));
	return kernel;
}

void lab_kernel_free(struct lab_kernel *kernel)
{
	table_release(&kernel->files, NULL);
	table_release(&kernel->opened, NULL);
	arena_release(&kernel->arena);
	free(kernel);
}

bool lab_kernel_was_opened(struct lab_kernel *kernel, const char *path)
{
	return table_remove(&kernel->opened, path, strlen(path));
}
