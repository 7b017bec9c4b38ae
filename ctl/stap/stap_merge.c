// SPDX-License-Identifier: GPL-2.0-or-later
/* stap-merge: the files of -b, put together again. */
#include <getopt.h>

#include "base/cleanup.h"
#include "base/vec.h"
#include "ctl/cli/message.h"
#include "ctl/run/bulk.h"
#include "ctl/stap/programs.h"

#define USAGE "usage: stap-merge [-v] [-o FILE] FILE..."

struct input {
	const char *path;
	FILE *file;
	struct bulk_header next;
	bool has_next;
};

struct merger {
	VEC(struct input) inputs;
	bool is_verbose;
};

static void merger_release(struct merger *merger)
{
	VEC_FOR_EACH(input, &merger->inputs)
		fclose(input->file);
	VEC_FREE(&merger->inputs);
}

static int cut_short(const struct input *input)
{
	return ferror(input->file) ?
		       fail("cannot read %s: %m", input->path) :
		       fail("%s is cut short, or was not written with -b", input->path);
}

static int read_header(struct input *input)
{
	size_t size = fread(&input->next, 1, sizeof(input->next), input->file);

	input->has_next = size == sizeof(input->next) && input->next.magic == BULK_MAGIC;
	return input->has_next || (!size && feof(input->file)) ? EXIT_SUCCESS : cut_short(input);
}

static int copy_piece(struct input *input)
{
	char bytes[BUFSIZ];

	for (size_t left = input->next.size; left;) {
		size_t size = fread(bytes, 1, min_t(size_t, left, sizeof(bytes)), input->file);

		if (!size)
			return cut_short(input);
		fwrite(bytes, 1, size, stdout);
		left -= size;
	}
	return read_header(input);
}

static int merge(struct merger *merger)
{
	for (;;) {
		struct input *first = NULL;

		VEC_FOR_EACH(input, &merger->inputs)
			if (input->has_next &&
			    (!first || input->next.sequence < first->next.sequence))
				first = input;
		if (!first)
			return EXIT_SUCCESS;
		if (merger->is_verbose)
			printf("[CPU:%td, seq=%u, length=%u]\n", first - merger->inputs.items,
			       first->next.sequence, first->next.size);
		if (copy_piece(first))
			return EXIT_FAILURE;
	}
}

int stap_merge_main(int argc, char **argv)
{
	AUTO(merger_release) struct merger merger = {};
	const char *output = NULL;

	for (int code; (code = getopt(argc, argv, ":vo:")) != -1;) {
		if (code != 'v' && code != 'o')
			return fail(USAGE);
		merger.is_verbose |= code == 'v';
		output = code == 'o' ? optarg : output;
	}
	if (optind == argc)
		return fail(USAGE);
	for (int i = optind; i < argc; i++) {
		FILE *file = fopen(argv[i], "re");

		if (!file)
			return fail("cannot read %s: %m", argv[i]);
		VEC_PUSH(&merger.inputs, { .path = argv[i], .file = file });
		if (read_header(&merger.inputs.items[merger.inputs.count - 1]))
			return EXIT_FAILURE;
	}
	if (output && !freopen(output, "w", stdout))
		return fail("cannot write to %s: %m", output);
	return merge(&merger);
}
