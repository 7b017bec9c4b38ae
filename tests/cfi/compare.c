// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Compares compiled unwind tables with libdw's answers.
 *
 *	cfi-compare [--kernel] [--verbose] FILE|FOLDER...
 *
 * Folders are searched for ELF files. Exits with 1 if anything disagrees or nothing was compared.
 */
#include <ftw.h>

#include "tests/unit/support/cfi_reference.h"
#include "translator/object/cfi/compile.h"
#include "translator/object/locate/debug_file.h"

/* nftw(3) passes no argument. */
static struct {
	unsigned int flags;
	bool is_verbose;
	u64 files, failures, rows, table_bytes;
	u64 inexpressible[CFI_OBSTACLE_COUNT];
	struct cfi_comparison comparison;
} run;

static void count_table(const struct elf_file *file, const struct cfi_result *result)
{
	const struct tc_unwind_table *table = (const void *)result->table.data;

	for (int i = 0; i < CFI_OBSTACLE_COUNT; i++) {
		run.inexpressible[i] += result->inexpressible[i];
		if (run.is_verbose && result->inexpressible[i])
			printf("%s: %llu rows with %s\n", file->path, result->inexpressible[i],
			       cfi_obstacle_text(i));
	}
	if (table) {
		run.rows += table->row_count;
		run.table_bytes += result->table.size;
	}
}

static void compare_file(struct elf_file *file)
{
	AUTO(cfi_result_release) struct cfi_result result = {};
	struct error error;

	debug_file_find(file, &direct_opener);
	cfi_compile(file, &result);
	count_table(file, &result);
	run.files++;

	VEC_FOR_EACH(warning, &file->warnings)
		printf("%s\n", *warning);
	if (cfi_compare_with_libdw(file, &result.table, &run.comparison, &error)) {
		printf("%s\n", error.message);
		run.failures++;
	}
}

static int visit(const char *path, const struct stat *status, int type, struct FTW *where)
{
	AUTO(elf_file_freep) struct elf_file *file = NULL;
	struct error error;

	if (type != FTW_F)
		return 0;
	if (elf_file_open_path(&direct_opener, path, run.flags, &file, &error)) {
		if (!where->level || strstr(error.message, "malformed")) {
			printf("%s\n", error.message);
			run.failures++;
		}
	} else if (file->type != ET_REL && (!where->level || !strstr(path, "/lib/debug/"))) {
		compare_file(file);
	}
	return 0;
}

static void report(void)
{
	printf("%llu files, %llu failures; %llu rows at %.2f bytes each; %llu addresses agree, %llu are marked unsupported, %llu are beyond libdw\n",
	       run.files, run.failures, run.rows,
	       run.rows ? (double)run.table_bytes / (double)run.rows : 0, run.comparison.agreeing,
	       run.comparison.unsupported, run.comparison.beyond_libdw);
	for (int i = 0; i < CFI_OBSTACLE_COUNT; i++)
		if (run.inexpressible[i])
			printf("%llu rows with %s\n", run.inexpressible[i], cfi_obstacle_text(i));
}

int main(int argc, char **argv)
{
	run.flags = ELF_FILE_TRUSTED;
	for (int i = 1; i < argc; i++) {
		if (!strcmp(argv[i], "--kernel")) {
			run.flags = ELF_FILE_KERNEL;
		} else if (!strcmp(argv[i], "--verbose")) {
			run.is_verbose = true;
		} else if (nftw(argv[i], visit, 16, FTW_PHYS | FTW_MOUNT)) {
			perror(argv[i]);
			return 1;
		}
	}
	report();
	return run.failures || !run.comparison.agreeing;
}
