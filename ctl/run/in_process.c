// SPDX-License-Identifier: GPL-2.0-or-later
/* --runtime=user: translator, runtime and output library, all in this process. */
#include "base/cleanup.h"
#include "ctl/cli/message.h"
#include "ctl/local/translate.h"
#include "ctl/run/session.h"
#include "ctl/run/signals.h"
#include "lib/output/output.h"
#include "lib/output/text_sink.h"
#include "runtime/user/host.h"
#include "translator/dataflow/run_image.h"

struct user_run {
	struct session *session;
	struct bundle *bundle;
	struct tc_user_host *host;
	struct output *output;
};

static void user_run_release(struct user_run *run)
{
	output_free(run->output);
	if (run->host)
		tc_user_host_free(run->host);
	if (run->bundle)
		bundle_free(run->bundle);
}

static void write_text(void *session, enum text_stream stream, const char *data, size_t size)
{
	if (stream == TEXT_STDOUT)
		session_write(session, data, size);
	else
		fwrite(data, 1, size, stderr);
}

static void run_command(void *session, const char *command)
{
	session_run_command(session, command);
}

static void switch_file(void *session)
{
	session_switch_file(session);
}

static void drain(void *data)
{
	struct user_run *run = data;

	while (!output_is_empty(run->output))
		output_drain(run->output, true);
}

static int load(struct user_run *run, struct error *error)
{
	const struct bundle *bundle = run->bundle;
	const struct tc_user_config config = {
		.limits = bundle->limits,
		.target_pid = run->session->options->request.target_pid,
		.drain = drain,
		.data = run,
	};
	AUTO(buffer_release) struct buffer image = {};

	bundle_copy_image_to_run(bundle, &image);

	int err = tc_user_host_new(image.data, image.size, &config, &run->host, error);
	for (u32 i = 0; !err && i < bundle->sites.count; i++) {
		const struct bundle_site *from = &bundle->sites.items[i];
		struct tc_user_site site = {
			.kind = from->kind,
			.number = i,
			.handler = from->handler,
			.period_ns = from->period_ns,
			.jitter_ns = from->jitter_ns,
		};

		memcpy(site.texts, from->texts, sizeof(site.texts));
		err = tc_user_host_add_site(run->host, &site, error);
	}
	return err;
}

static int connect_output(struct user_run *run, struct error *error)
{
	const struct attach_options *options = run->session->options;
	const struct text_writer writer = { .write = write_text, .arg = run->session };
	struct output_config config = {
		.bundle = run->bundle,
		.lanes = TC_USER_LANES,
		.host = { .run_command = run_command,
			  .switch_file = switch_file,
			  .arg = run->session },
		.sink = text_sink_new(&writer),
		.explain_unwind = options->trace.explain_unwind,
		.has_bare_stacks = options->request.called_as_stap,
		.no_warnings = options->request.no_warnings,
	};

	config.rings = tc_user_host_rings(run->host, &config.ring_size);
	return output_new(&config, &run->output, error);
}

static bool is_running(struct user_run *run)
{
	return tc_user_host_status(run->host)->state == TC_USER_RUNNING &&
	       !session_wants_stop(run->session);
}

static void run_probes(struct user_run *run)
{
	u64 deadline_ns = 0;

	session_announce(run->session);
	tc_user_host_start(run->host);
	if (is_running(run))
		session_started(run->session);
	while (is_running(run)) {
		signals_wait(-1, deadline_ns);
		deadline_ns = tc_user_host_tick(run->host);
	}
	tc_user_host_stop(run->host);
	drain(run);
}

int run_in_process(struct session *session)
{
	AUTO(user_run_release) struct user_run run = { .session = session };
	const struct tc_user_status *status;
	struct error error;

	if (translate_locally(&session->options->request, &run.bundle))
		return EXIT_FAILURE;
	if (load(&run, &error) || connect_output(&run, &error))
		return fail("%s", error.message);

	signals_catch();
	run_probes(&run);

	status = tc_user_host_status(run.host);
	if (status->lost_output)
		warn_user("the output of %llu hits was lost: it did not fit the buffer",
			  status->lost_output);
	if (status->state == TC_USER_FAILED || output_counters(run.output).errors)
		return EXIT_FAILURE;
	return EXIT_SUCCESS;
}
