// SPDX-License-Identifier: GPL-2.0-or-later
/* Gathers each kind of object's tables and serializes them, or takes them from the cache. */
#include "translator/object/tables/object.h"

#include "translator/object/cfi/compile.h"
#include "translator/object/elf/module_layout.h"
#include "translator/object/elf/split_dwarf.h"
#include "translator/object/locate/debug_file.h"
#include "translator/object/locate/kernel_files.h"
#include "translator/object/tables/cache.h"
#include "translator/object/tables/format.h"
#include "translator/object/tables/key.h"
#include "translator/object/tables/lines.h"
#include "translator/object/tables/symbols.h"

/* Smaller objects are made as quickly as they are stored, and short-lived programs make many. */
#define MIN_CACHED_SIZE (16U << 10)

struct job {
	const struct object_options *options;
	struct elf_file *file; /* NULL for a kernel or module whose file was not found */
	struct kallsyms kallsyms;
	struct cfi_result cfi;
	struct buffer sources; /* for the key */
	struct object_parts parts;
	bool is_cacheable;
};

static void job_release(struct job *job)
{
	elf_file_free(job->file);
	kallsyms_release(&job->kallsyms);
	cfi_result_release(&job->cfi);
	buffer_release(&job->sources);
	object_parts_release(&job->parts);
}

PRINTF_LIKE(3, 4) static void note(struct job *job, enum object_text text, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	AUTO(freep) char *line = xvasprintf(format, args);
	va_end(args);
	buffer_printf(&job->parts.texts[text], "%s\n", line);
}

/* Call it once all the sources are known. */
static bool load_cached(struct job *job, struct buffer *serialized)
{
	const struct object_options *options = job->options;

	job->parts.flags |= (options->with_lines ? OBJECT_WITH_LINES : 0) |
			    (options->without_unwind ? 0 : OBJECT_WITH_UNWIND);
	if (job->file)
		key_add_file(&job->sources, job->file);
	job->parts.key = key_of(&job->sources);
	job->is_cacheable = job->is_cacheable && options->cache_fd >= 0;
	return job->is_cacheable &&
	       object_cache_load(options->cache_fd, &job->parts.key,
				 job->parts.flags & CACHE_ASKED_FLAGS, serialized);
}

static void write_only_lines(struct job *job, struct buffer *serialized)
{
	const struct address_list *addresses = job->options->only_lines_at;
	struct elf_dwarf dwarf;

	if (job->file && !elf_file_dwarf(job->file, job->options->opener, &dwarf, NULL))
		line_table_for_addresses(&dwarf, addresses->items, addresses->count,
					 &job->parts.tables[TC_TABLE_LINES], NULL);
	object_serialize(&job->parts, serialized);
}

/* Returns true if the result is there without compiling whole tables. */
static bool finish_early(struct job *job, struct buffer *serialized)
{
	if (!job->options->only_lines_at)
		return load_cached(job, serialized);
	write_only_lines(job, serialized);
	return true;
}

static void add_unwind(struct job *job, const char *remedy)
{
	if (job->options->without_unwind)
		return;

	cfi_compile(job->file, &job->cfi);
	if (!job->cfi.table.size)
		note(job, OBJECT_TEXT_MISSING, "no unwind table: %s", remedy);
	buffer_add(&job->parts.tables[TC_TABLE_UNWIND], job->cfi.table.data, job->cfi.table.size);
	buffer_add_text(&job->parts.texts[OBJECT_TEXT_CFI_SOURCE], buffer_text(&job->cfi.sources));

	for (int obstacle = 0; obstacle < CFI_OBSTACLE_COUNT; obstacle++) {
		u64 count = job->cfi.inexpressible[obstacle];

		if (count)
			note(job, OBJECT_TEXT_MISSING, "stacks end at %llu unwind row%s: %s", count,
			     count == 1 ? "" : "s", cfi_obstacle_text(obstacle));
	}
}

static void add_lines(struct job *job)
{
	struct elf_dwarf dwarf;
	struct error error;

	if (elf_file_dwarf(job->file, job->options->opener, &dwarf, &error) ||
	    line_table_from_dwarf(&dwarf, &job->parts.tables[TC_TABLE_LINES], &error)) {
		note(job, OBJECT_TEXT_MISSING, "no source lines: %s", error.message);
		/* What was lacking may be dwz's common file, of which the key says nothing. */
		job->is_cacheable = false;
		return;
	}

	/* Nor does it say which .dwo files there are. */
	job->is_cacheable &= !split_dwarf_is_incomplete(&dwarf);
	if (dwarf.file == job->file) {
		buffer_add_text(&job->parts.texts[OBJECT_TEXT_LINE_SOURCE], ".debug_line");
	} else {
		buffer_printf(&job->parts.texts[OBJECT_TEXT_LINE_SOURCE], ".debug_line of %s",
			      dwarf.file->path);
	}
}

static void drop_oversized_tables(struct job *job)
{
	static const char *const names[TC_TABLE_KIND_COUNT] = {
		[TC_TABLE_UNWIND] = "unwind",
		[TC_TABLE_SYMBOLS] = "symbol",
		[TC_TABLE_LINES] = "line",
	};

	for (int kind = 0; kind < TC_TABLE_KIND_COUNT; kind++) {
		if (job->parts.tables[kind].size > TC_MAX_UPLOAD) {
			note(job, OBJECT_TEXT_MISSING,
			     "no %s table: it would exceed the limit of %u MiB", names[kind],
			     TC_MAX_UPLOAD >> 20);
			buffer_release(&job->parts.tables[kind]);
		}
	}
}

static int finish(struct job *job, struct buffer *serialized)
{
	const struct object_options *options = job->options;

	if (options->with_lines && job->file)
		add_lines(job);
	for (size_t i = 0; job->file && i < job->file->warnings.count; i++)
		note(job, OBJECT_TEXT_WARNINGS, "%s", job->file->warnings.items[i]);
	drop_oversized_tables(job);

	object_serialize(&job->parts, serialized);
	if (job->is_cacheable && serialized->size >= MIN_CACHED_SIZE)
		object_cache_store(options->cache_fd, &job->parts.key,
				   job->parts.flags & CACHE_ASKED_FLAGS, serialized);
	return 0;
}

static int check_mappable(const struct elf_file *file, struct error *error)
{
	if (file->type == ET_REL || !file->segment_count)
		return error_set(error, -ENOEXEC,
				 "%s is truncated or malformed: it has nothing to load",
				 file->path);
	for (u32 i = 0; i < file->segment_count; i++)
		if (file->segments[i].start > file->size ||
		    file->segments[i].size > file->size - file->segments[i].start)
			return error_set(
				error, -ENOEXEC,
				"%s is truncated or malformed: a segment reaches past its %llu bytes",
				file->path, file->size);
	return 0;
}

static bool has_debug_info(const struct elf_file *file)
{
	return file->debug || elf_file_section(file, ".debug_info");
}

static void note_what_a_file_lacks(struct job *job)
{
	const struct elf_file *file = job->file;

	if (!file->debug && !file->minidebuginfo && !elf_file_section(file, ".symtab"))
		note(job, OBJECT_TEXT_MISSING,
		     "only exported functions have names: " DEBUG_FILE_REMEDY);
	if (file->build_id.size && !has_debug_info(file))
		job->parts.flags |= OBJECT_WANTS_DEBUG_FILE;
}

int object_from_file(const struct object_options *options, int fd, const char *path,
		     bool is_root_only, struct buffer *serialized, struct error *error)
{
	struct object_options with_unwind = *options;
	AUTO(job_release) struct job job = { .options = &with_unwind, .is_cacheable = true };

	with_unwind.without_unwind = false;
	int err = elf_file_open(fd, path, is_root_only ? ELF_FILE_TRUSTED : ELF_FILE_FOREIGN,
				&job.file, error);

	err = err ?: check_mappable(job.file, error);
	if (err)
		return err;

	debug_file_find(job.file, options->opener);
	if (finish_early(&job, serialized))
		return 0;

	job.parts.build_id = job.file->build_id;
	buffer_add(&job.parts.segments, job.file->segments,
		   job.file->segment_count * sizeof(struct tc_segment));
	add_unwind(&job, "install its debug file, or build it with -fasynchronous-unwind-tables");
	symbol_table_from_elf(job.file, &job.cfi.functions, &job.parts.tables[TC_TABLE_SYMBOLS],
			      &job.parts.texts[OBJECT_TEXT_SYMBOL_SOURCE]);
	note_what_a_file_lacks(&job);
	return finish(&job, serialized);
}

/* Without its file, the kernel or a module still has the names that the kernel lists. */
static void do_without_file(struct job *job, int err, const struct error *reason)
{
	elf_file_free(MOVE(job->file));
	key_add_text(&job->sources, reason->message);
	note(job, OBJECT_TEXT_MISSING, "no unwind table or source lines: %s", reason->message);
	if (err != -ENOENT)
		note(job, OBJECT_TEXT_WARNINGS, "%s", reason->message);
}

static void add_listed_symbols(struct job *job)
{
	symbol_table_from_kallsyms(&job->kallsyms, &job->parts.tables[TC_TABLE_SYMBOLS]);
	buffer_add_text(&job->parts.texts[OBJECT_TEXT_SYMBOL_SOURCE], "kallsyms");
}

/* The first four divide the kernel's image. */
enum key_symbol { TEXT_END, INIT_TEXT, INIT_TEXT_END, IMAGE_END, ANCHOR, KEY_SYMBOL_COUNT };

static const char *const key_symbol_names[KEY_SYMBOL_COUNT] = {
	[TEXT_END] = "_etext", [INIT_TEXT] = "_sinittext",  [INIT_TEXT_END] = "_einittext",
	[IMAGE_END] = "_end",  [ANCHOR] = TC_ANCHOR_SYMBOL,
};

static void note_key_symbol(u32 *key_symbols, const char *name, struct object_address address)
{
	for (int i = 0; i < KEY_SYMBOL_COUNT; i++)
		if (name[1] == key_symbol_names[i][1] && !strcmp(name, key_symbol_names[i]))
			key_symbols[i] = address.value;
}

static int add_kernel_layout(struct job *job, struct error *error)
{
	static const u32 flags[ANCHOR] = {
		[TEXT_END] = TC_SEGMENT_CODE,
		[INIT_TEXT_END] = TC_SEGMENT_CODE | TC_SEGMENT_INIT,
	};
	u32 key_symbols[KEY_SYMBOL_COUNT] = {}, start = 0;

	VEC_FOR_EACH(symbol, &job->kallsyms.symbols)
		if (symbol->name[0] && symbol->type >= 'A' && symbol->type <= 'Z')
			note_key_symbol(key_symbols, symbol->name, symbol->address);
	if (job->file)
		VEC_FOR_EACH(symbol, &elf_file_symbols(job->file)->all)
			if (symbol->binding != STB_LOCAL)
				note_key_symbol(key_symbols, symbol->name, symbol->address);
	if (!key_symbols[ANCHOR] || !key_symbols[TEXT_END])
		return error_set(error, -ENOEXEC,
				 "%s lacks the symbols _etext and " TC_ANCHOR_SYMBOL,
				 job->file ? job->file->path : "/proc/kallsyms");

	job->parts.anchor = OBJECT_ADDRESS(key_symbols[ANCHOR]);
	for (int i = 0; i < ANCHOR; i++) {
		if (key_symbols[i] <= start)
			continue;

		struct tc_segment segment = { .size = key_symbols[i] - start,
					      .address = start,
					      .flags = flags[i] };
		buffer_add(&job->parts.segments, &segment, sizeof(segment));
		start = key_symbols[i];
	}
	return 0;
}

static int kernel_id_of(const struct object_options *options, struct kernel_id *ret,
			struct error *error)
{
	if (!options->kernel)
		return kernel_id_running(options->opener, ret, error);
	*ret = *options->kernel;
	return 0;
}

static void add_vmlinux(struct job *job)
{
	struct buffer *texts = job->parts.texts;
	const char *path = job->file->path;

	add_unwind(job, "build the kernel with CONFIG_DEBUG_INFO");
	if (job->cfi.table.size)
		buffer_printf(&texts[OBJECT_TEXT_CFI_SOURCE], " of %s", path);

	symbol_table_from_elf(job->file, NULL, &job->parts.tables[TC_TABLE_SYMBOLS],
			      &texts[OBJECT_TEXT_SYMBOL_SOURCE]);
	buffer_printf(&texts[OBJECT_TEXT_SYMBOL_SOURCE], " of %s", path);
}

int object_from_kernel(const struct object_options *options, int kallsyms_fd,
		       struct buffer *serialized, struct error *error)
{
	AUTO(job_release) struct job job = { .options = options };
	struct kernel_id kernel;
	struct error reason;
	int err = kernel_id_of(options, &kernel, error);

	if (err)
		return err;
	job.parts.build_id = kernel.build_id;
	job.is_cacheable = kernel.build_id.size;
	key_add_text(&job.sources, "kernel");
	key_add_bytes(&job.sources, kernel.build_id.bytes, kernel.build_id.size);

	err = kernel_find_vmlinux(options->opener, &kernel, &job.file, &reason);
	if (err)
		do_without_file(&job, err, &reason);
	if (finish_early(&job, serialized))
		return 0;

	if (job.file) {
		add_vmlinux(&job);
	} else {
		err = kallsyms_read_kernel(&job.kallsyms, kallsyms_fd, error);
		if (err)
			return err;
		add_listed_symbols(&job);
		job.parts.flags |= kernel.build_id.size ? OBJECT_WANTS_DEBUG_FILE : 0;
	}
	return add_kernel_layout(&job, error) ?: finish(&job, serialized);
}

static int open_module(struct job *job, const char *name, const struct build_id *build_id,
		       struct error *error)
{
	const struct opener *opener = job->options->opener;
	struct kernel_id kernel;

	if (!build_id || !build_id->size)
		return error_set(
			error, -ENOENT,
			"the loaded module %s shows no build-id, so no file is known to be of its build",
			name);
	return kernel_id_of(job->options, &kernel, error)				      ?:
		       kernel_find_module(opener, &kernel, name, build_id, &job->file, error) ?:
		       module_layout_adopt(job->file, &job->kallsyms, error);
}

int object_from_module(const struct object_options *options, int symbols_fd, const char *name,
		       const struct build_id *build_id, struct buffer *serialized,
		       struct error *error)
{
	AUTO(job_release) struct job job = { .options = options, .is_cacheable = true };
	int err = kallsyms_read_module(&job.kallsyms, symbols_fd, error);
	struct error reason;

	if (err)
		return err;
	if (build_id)
		job.parts.build_id = *build_id;
	key_add_text(&job.sources, "module");
	key_add_bytes(&job.sources, job.parts.build_id.bytes, job.parts.build_id.size);
	key_add_bytes(&job.sources, job.kallsyms.text.data, job.kallsyms.text.size);

	err = open_module(&job, name, build_id, &reason);
	if (err)
		do_without_file(&job, err, &reason);
	if (finish_early(&job, serialized))
		return 0;

	add_listed_symbols(&job);
	if (job.file)
		add_unwind(&job, "install the module's debug file, or build it with -g");
	if (job.parts.build_id.size && !(job.file && has_debug_info(job.file)))
		job.parts.flags |= OBJECT_WANTS_DEBUG_FILE;
	return finish(&job, serialized);
}
