// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * What it takes to compile each file's unwind and symbol tables: table-cost FILE...
 *
 * Each is compiled in a process of its own, so that its peak of memory is its own.
 */
#include <err.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "translator/object/cfi/compile.h"
#include "translator/object/tables/symbols.h"

#define MAX_BYTES_PER_ROW 6

static double seconds_of(struct timeval time)
{
	return (double)time.tv_sec + (double)time.tv_usec / 1e6;
}

static void measure(const char *path)
{
	const bool is_kernel = strstr(basename(path), "vmlinux");
	struct buffer symbols = {}, sources = {};
	const struct tc_unwind_table *table;
	struct cfi_result cfi = {};
	struct elf_file *file;
	struct rusage usage;
	struct error error;
	double per_row;

	if (elf_file_open_path(&direct_opener, path, is_kernel ? ELF_FILE_KERNEL : ELF_FILE_TRUSTED,
			       &file, &error))
		errx(1, "%s", error.message);
	cfi_compile(file, &cfi);
	symbol_table_from_elf(file, &cfi.functions, &symbols, &sources);
	table = (const void *)cfi.table.data;
	if (!table || tc_unwind_table_check(table, cfi.table.size) || !symbols.size)
		errx(1, "%s has no usable tables", path);

	getrusage(RUSAGE_SELF, &usage);
	per_row = (double)cfi.table.size / table->row_count;
	printf("%-32s%10.2f%10.1f%10u%10.2f%10s\n", basename(path),
	       seconds_of(usage.ru_utime) + seconds_of(usage.ru_stime),
	       (double)usage.ru_maxrss * 1024 / 1e6, table->row_count, per_row,
	       per_row <= MAX_BYTES_PER_ROW ? "met" : "missed");
	exit(0);
}

int main(int argc, char **argv)
{
	int status = 0;

	printf("%-32s%10s%10s%10s%10s%10s\n", "file", "CPU s", "peak MB", "rows", "per row",
	       "6 bytes");
	for (int i = 1; i < argc && !status; i++) {
		fflush(stdout);
		if (!fork())
			measure(argv[i]);
		if (wait(&status) < 0)
			err(1, "fork");
	}
	return !!status;
}
