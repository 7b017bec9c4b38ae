// SPDX-License-Identifier: GPL-2.0-or-later
#include "tests/fuzz/support/script.h"

#include "lib/output/output.h"
#include "lib/output/text_sink.h"
#include "runtime/exec/state.h"
#include "runtime/image/image.h"
#include "runtime/load/program.h"
#include "runtime/user/internal.h"

#define TAPSET "translator/tapset"
#define SMALL_TAPSET "tests/fuzz/tapset"
#define MAX_HANDLERS 16

static int open_own_file(void *program, const char *path)
{
	const struct buffer *contents = program;

	if (contents && !strcmp(path, "/program"))
		return file_holding(contents->data, contents->size);
	if (!strcmp(path, SMALL_TAPSET) ||
	    (!strncmp(path, TAPSET, strlen(TAPSET)) && !strstr(path, "..")))
		return opener_open(&direct_opener, path);
	return -ENOENT;
}

static struct bundle *translate_with(const struct translate_request *request, const char *tapset,
				     const struct buffer *program)
{
	const struct opener opener = { open_own_file, (void *)program };
	const struct translate_host host = { .opener = &opener,
					     .tapset_folder = tapset,
					     .kallsyms_fd = -1 };
	AUTO(translate_result_release) struct translate_result result = {};
	int err = translate(request, &host, &result);

	require(err ? result.diagnostics.size && !result.bundle : !!result.bundle);
	if (getenv("FUZZ_VERBOSE"))
		fputs(buffer_text(&result.diagnostics), stderr);
	return MOVE(result.bundle);
}

struct bundle *translate_script(const void *script, size_t size)
{
	AUTO(freep) char *text = memcpy(xzalloc(size + 1), script, size);
	const struct translate_request request = {
		.script = text,
		.script_size = size,
		.unoptimized = size % 2,
		.user_runtime = true,
	};

	return translate_with(&request, *text == '#' ? TAPSET : SMALL_TAPSET, NULL);
}

struct bundle *translate_for_program(const char *script, const struct buffer *program)
{
	const struct translate_request request = { .script = script,
						   .script_size = strlen(script) };

	return translate_with(&request, SMALL_TAPSET, program);
}

void require_verified(const struct bundle *bundle)
{
	struct tc_image image;
	char why[256];

	require(!tc_image_open(bundle->image, bundle->image_size, &image));
	require(!tc_image_verify(&image, why, sizeof(why)), "%s", why);
}

static void discard(void *arg, enum text_stream stream, const char *data, size_t size)
{
}

static void drain(void *arg)
{
	struct output **output = arg;

	while (!output_is_empty(*output))
		output_drain(*output, true);
}

static void run_handlers(struct tc_user_host *host, struct output **output)
{
	static const struct tc_user_site site;

	for (u32 i = 0; i < MAX_HANDLERS * TC_USER_LANES; i++) {
		const struct tc_native *handler =
			tc_program_handler(host->program, i / TC_USER_LANES);
		struct tc_context *context = tc_program_context(host->program, i % TC_USER_LANES);

		if (!handler)
			continue;
		context->site_number = &site.number;
		tc_user_host_run(context, handler);
		require(!tc_user_host_holds_a_lock(host));
		drain(output);
	}
}

void run_image(const void *image, size_t size)
{
	static const struct text_writer writer = { .write = discard };
	AUTO(freep) void *aligned = xmemdup(image, size);
	const struct bundle bundle = { .image = aligned, .image_size = size };
	struct output *output = NULL;
	const struct tc_user_config config = {
		.limits = { .memory_max = 256 << 10,
			    .max_action = 100,
			    .max_action_interruptible = 200,
			    .max_string_length = 43,
			    .max_nesting = 5 },
		.ring_size = TC_RING_MIN_SIZE,
		.drain = drain,
		.data = &output,
	};
	struct output_config reading = { .bundle = &bundle, .lanes = TC_USER_LANES };
	struct error error = { "" };
	struct tc_user_host *host;

	if (tc_user_host_new(aligned, size, &config, &host, &error)) {
		require(*error.message);
		return;
	}
	reading.rings = tc_user_host_rings(host, &reading.ring_size);
	reading.sink = text_sink_new(&writer);
	require(!output_new(&reading, &output, &error), "%s", error.message);
	run_handlers(host, &output);
	output_free(output);
	tc_user_host_free(host);
}
