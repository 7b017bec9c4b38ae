// SPDX-License-Identifier: GPL-2.0-or-later
#include "tests/unit/daemon_rig/rig.h"

#include <fcntl.h>
#include <ftw.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "tests/unit/support/fake_trace.h"
#include "translator/object/tables/format.h"

#define MAX_TURNS 100000 /* more is a busy loop */
#define MAX_FDS 256

struct rig rig;

static struct fake_trace *program; /* for its image, and to write records */
static VEC(struct client *) clients;
static u32 fds_at_setup;

static u32 open_fds(void)
{
	u32 count = 0;

	for (int fd = 0; fd < MAX_FDS; fd++)
		count += fcntl(fd, F_GETFD) >= 0;
	return count;
}

static int new_folder(const char *name)
{
	const char *path = arena_printf(&rig.arena, "%s/%s", rig.path, name);

	assert_int_equal(mkdir(path, 0700), 0);
	return open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
}

void rig_start_daemon(void)
{
	struct error error;

	assert_succeeds(trace_set_new(&fake_module, &rig.workers, &rig.folders, &rig.set, &error),
			&error);
	rig.supervisor = supervisor_new(rig.set);
}

void rig_stop_daemon(void)
{
	supervisor_free(MOVE(rig.supervisor));
	trace_set_free(MOVE(rig.set));
}

int rig_setup(void **state)
{
	/* The module's events have no reader while the daemon is down. */
	signal(SIGPIPE, SIG_IGN);
	fds_at_setup = open_fds();
	rig = (struct rig){ .path = "/tmp/tracectl-test.XXXXXX", .workers.cpus = 2 };
	assert_non_null(mkdtemp(rig.path));
	rig.folders = (struct folders){ .object_cache = -1,
					.translator_cache = -1,
					.fetched = -1,
					.tables = new_folder("tables"),
					.mapped_objects = new_folder("mapped"),
					.ended = new_folder("ended"),
					.swapped = new_folder("swapped"),
					.armed = new_folder("armed"),
					.proven = new_folder("proven") };
	fake_trace_setup((void **)&program);
	fake_host.root = rig.path;
	fake_module_reset();
	rig_start_daemon();
	return 0;
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *where)
{
	return remove(path);
}

int rig_teardown(void **state)
{
	rig_stop_daemon();
	fake_module_reset();
	fake_trace_teardown((void **)&program);
	VEC_FOR_EACH(client, &clients) {
		assert_null((*client)->trace);
		buffer_release(&(*client)->events);
		buffer_release(&(*client)->out);
		buffer_release(&(*client)->err);
	}
	VEC_FREE(&clients);
	buffer_release(&fake_host.log);
	fake_host = (struct fake_host){ 0 };
	folders_close(&rig.folders);
	arena_release(&rig.arena);
	assert_null(fake_job(NULL));
	assert_int_equal(fake_loop_users(), 0);
	assert_int_equal(open_fds(), fds_at_setup);
	return nftw(rig.path, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

static void run_until(u64 time_ns)
{
	u32 turns = 0;

	do {
		assert_true(++turns < MAX_TURNS);
		trace_set_read_events(rig.set);
	} while (fake_fire_timer(time_ns));
	fake_set_clock(time_ns);
}

void settle(void)
{
	run_until(0);
}

void pass_seconds(u32 seconds)
{
	run_until(now_ns() + seconds * NSEC_PER_SEC);
}

int install_program(void)
{
	const char *draft = arena_printf(&rig.arena, "%s/draft", rig.path);
	int fd = open(draft, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0700);

	assert_int_equal(rename(draft, arena_printf(&rig.arena, "%s" PROGRAM, rig.path)), 0);
	return fd;
}

void run_job(const char *name)
{
	fake_job_run(fake_job(name));
	settle();
}

u32 times_logged(const char *part)
{
	u32 count = 0;

	for (const char *at = buffer_text(&fake_host.log); (at = strstr(at, part)); at++)
		count++;
	return count;
}

static void add_site(struct bundle *bundle, enum tc_site_kind kind,
		     const struct bundle_target *target)
{
	struct bundle_site site = { .kind = kind,
				    .target = target ? bundle->targets.count : BUNDLE_NO_TARGET,
				    .symbol = kind == TC_SITE_KERNEL_ENTRY ? FAKE_MODULE_SYMBOL :
									     "" };

	site.texts[TC_TEXT_POINT] = target ? target->name : "begin";
	VEC_PUSH_IN(&rig.arena, &bundle->sites, site);
	if (target)
		VEC_PUSH_IN(&rig.arena, &bundle->targets, *target);
}

static void serialize_bundle(const struct script *script, struct buffer *to)
{
	AUTO(buffer_release) struct buffer image = { 0 };
	struct bundle bundle = { .needs = script->needs };

	/* Only a slot's first image is opened. The others are just compared with it. */
	buffer_add(&image, program->bundle.image, program->bundle.image_size);
	image.data[image.size - 1] ^= (char)script->variant;
	bundle.image = image.data;
	bundle.image_size = image.size;

	add_site(&bundle, TC_SITE_BEGIN, NULL);
	if (script->module)
		VEC_PUSH_IN(&rig.arena, &bundle.module_patterns, script->module);
	if (script->module_build_id)
		add_site(&bundle, TC_SITE_KERNEL_ENTRY,
			 &(struct bundle_target){
				 TARGET_MODULE, script->module,
				 arena_printf(&rig.arena, "%02x", script->module_build_id) });
	if (script->file)
		add_site(&bundle, TC_SITE_USER_ADDRESS,
			 &(struct bundle_target){ TARGET_FILE, script->file, "" });
	bundle_serialize(&bundle, to);
}

void translate_as(struct script script)
{
	AUTO(buffer_release) struct buffer bundle = { 0 };
	AUTO(buffer_release) struct buffer bytes = { 0 };
	struct wire wire = wire_writer(&bytes);

	if (!script.has_failed)
		serialize_bundle(&script, &bundle);

	struct translation_outcome outcome = {
		.has_failed = script.has_failed,
		.lacks = script.lacks,
		.bundle = bundle.data,
		.bundle_size = bundle.size,
		.embedded_c = "c",
		.embedded_c_size = script.has_embedded_c,
		.diagnostics = script.warning,
	};
	for (int left = !!script.file + !!script.module_build_id; left; left--)
		VEC_PUSH_IN(&rig.arena, &outcome.versions, { .inode = 1 });
	wire_translation_outcome(&wire, &outcome);
	fake_job_give(fake_job(TRANSLATOR), &bytes);
	settle();
}

void compile_tables(void)
{
	static u8 serial;
	AUTO(object_parts_release)
	struct object_parts parts = { .key.bytes = { ++serial }, .flags = OBJECT_WITH_UNWIND };
	AUTO(buffer_release) struct buffer blob = { 0 };

	object_serialize(&parts, &blob);
	fake_job_give(fake_job(TABLE_COMPILER), &blob);
	settle();
}

static void note_event(struct client *client, const char *kind, const char *detail)
{
	buffer_printf(&client->events, "%s%s%s", client->events.size ? " " : "", kind, detail);
}

static void on_prepared(void *owner, struct trace *trace)
{
	struct client *client = owner;

	note_event(client, "prepared", "");
	if (!client->starts_by_hand)
		assert_true(trace_start(trace));
}

static void on_started(void *client, struct trace *trace)
{
	note_event(client, "started", "");
	if (trace->spec->options.background)
		trace_set_owner(trace, NULL, NULL);
}

static void on_ended(void *client, struct trace *trace, bool has_failed)
{
	note_event(client, has_failed ? "failed" : "ended", "");
}

static void release(void *owner, struct trace *trace)
{
	struct client *client = owner;

	assert_ptr_equal(MOVE(client->trace), trace);
}

static void open_file(void *client, const char *name)
{
	note_event(client, "open:", name);
}

static void write_to_client(void *owner, enum trace_channel channel, const char *data, size_t size)
{
	struct client *client = owner;

	buffer_add(channel == TRACE_STDOUT ? &client->out : &client->err, data, size);
}

static bool is_full(void *client)
{
	return ((struct client *)client)->is_full;
}

struct client *attach_draft(struct trace_spec draft)
{
	static const struct trace_owner_ops ops = { .prepared = on_prepared,
						    .started = on_started,
						    .ended = on_ended,
						    .release = release,
						    .open_file = open_file,
						    .write = write_to_client,
						    .is_full = is_full };
	struct client *client = ARENA_NEW(&rig.arena, struct client);
	const struct trace_spec *spec;
	struct error error;

	draft.options.name = draft.options.name ?: "t";
	draft.origin.user = "ann";
	draft.origin.has_client = true;
	assert_succeeds(trace_spec_new(&draft, &spec, &error), &error);
	VEC_PUSH(&clients, client);
	client->trace = trace_new(rig.set, spec);
	trace_set_owner(client->trace, &ops, client);
	trace_launch(client->trace);
	settle();
	return client;
}

struct client *attach(const struct trace_options *options)
{
	return attach_draft(
		(struct trace_spec){ .options = options ? *options : (struct trace_options){ 0 } });
}

struct client *attach_running(const struct trace_options *options)
{
	struct client *client = attach(options);

	translate_as((struct script){ 0 });
	assert_events(client, "prepared started");
	return client;
}

void slot_prints(const struct fake_slot *slot, const char *text)
{
	u32 ring_size = slot->info.config.ring_size;
	size_t size = tc_ring_data_offset(FAKE_LANES, ring_size, FAKE_LANES);
	void *rings = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, slot->rings, 0);

	assert_ptr_not_equal(rings, MAP_FAILED);
	tc_ring_init(&program->rings[0], rings, FAKE_LANES, ring_size, 0);
	fake_say(program, 0, 1, text);
	munmap(rings, size);
}
