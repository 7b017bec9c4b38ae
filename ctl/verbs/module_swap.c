// SPDX-License-Identifier: GPL-2.0-or-later
#include "ctl/verbs/module_swap.h"

#include <fcntl.h>
#include <spawn.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "base/buffer.h"
#include "ctl/cli/message.h"
#include "ctl/client/bus.h"
#include "ctl/verbs/verbs.h"
#include "lib/module/module.h"
#include "lib/module/saved_trace.h"
#include "translator/object/locate/kernel_files.h"

#define MODULE "tracectl"
#define UNITS "tracectld.socket", "tracectld.service"
#define MODPROBE "/sbin/modprobe"
#define LOCK_PATH "/run/tracectl-swap.lock"
#define SAVED_FOLDER RUNTIME_FOLDER "/swapped"
#define MAX_NOTES_SIZE 4096
#define UNLOAD_TRIES 100
#define UNLOAD_PAUSE_USEC 100000

static struct build_id loaded_build(void)
{
	AUTO(closep)
	int fd = opener_open(&direct_opener, "/sys/module/" MODULE "/notes/.note.gnu.build-id");
	AUTO(buffer_release) struct buffer notes = { 0 };

	if (fd < 0 || buffer_read_fd(&notes, fd, MAX_NOTES_SIZE) || !notes.size)
		return (struct build_id){ 0 };
	return build_id_from_notes(notes.data, notes.size);
}

struct installed_module {
	struct build_id build_id;
	u32 protocol;
};

/* A module that states none speaks the first. */
static u32 stated_protocol(struct elf_file *file)
{
	static const char key[] = "protocol=";
	Elf_Data *data;

	if (elf_file_section_data(file, elf_file_section(file, ".modinfo"), &data, NULL))
		return 1;
	for (const char *at = data->d_buf, *end = at + data->d_size, *nul;
	     (nul = memchr(at, '\0', end - at)); at = nul + 1)
		if (!strncmp(at, key, strlen(key)))
			return strtoul(at + strlen(key), NULL, 10);
	return 1;
}

static int find_installed(struct installed_module *ret, struct error *error)
{
	struct kernel_id kernel;
	struct elf_file *file;
	int err = kernel_id_running(&direct_opener, &kernel, error) ?:
			  kernel_find_module(&direct_opener, &kernel, MODULE, NULL, &file, error);

	if (err)
		return err;
	*ret = (struct installed_module){ file->build_id, stated_protocol(file) };
	elf_file_free(file);
	return 0;
}

bool module_swap_is_pending(void)
{
	struct build_id loaded = loaded_build();
	struct installed_module installed;

	return loaded.size && !find_installed(&installed, NULL) &&
	       !build_id_equal(&loaded, &installed.build_id);
}

/* The command gives its own reasons on stderr. */
static int run(const char *const *words)
{
	pid_t pid;
	int status;
	int err = posix_spawnp(&pid, words[0], NULL, NULL, (char *const *)words, environ);

	if (err)
		return fail("cannot run %s: %s", words[0], strerror(err));
	if (TEMP_FAILURE_RETRY(waitpid(pid, &status, 0)) < 0 || status)
		return fail("'%s %s' has failed", words[0], words[1]);
	return EXIT_SUCCESS;
}

#define RUN(...) run((const char *const[]){ __VA_ARGS__, NULL })

/* Slots that were removed let go of the module a moment later. */
static int unload(void)
{
	for (int tries = 1; syscall(SYS_delete_module, MODULE, O_NONBLOCK); tries++) {
		if (errno != EWOULDBLOCK || tries == UNLOAD_TRIES)
			return fail("cannot unload the module, so the old one stays: %s",
				    errno == EWOULDBLOCK ? "something still uses it" :
							   strerror(errno));
		usleep(UNLOAD_PAUSE_USEC);
	}
	return EXIT_SUCCESS;
}

/* What has been ended for the swap. */
struct former {
	struct arena arena;
	VEC(const char *) names;
};

static void former_release(struct former *former)
{
	arena_release(&former->arena);
}

static void former_add(struct former *former, const char *name)
{
	VEC_PUSH_IN(&former->arena, &former->names, arena_strdup(&former->arena, name));
}

/* Has the daemon end every trace in good order. */
static int end_traces(bool ends_foreground, struct former *former)
{
	AUTO(sd_bus_flush_close_unrefp) sd_bus *bus = NULL;
	AUTO(json_object_putp) json_object *traces = NULL;
	struct error error;

	if (bus_connect(&bus, &error) || bus_call(bus, BUS_LIST_TRACES, &traces, &error, "s", ""))
		return fail("%s", error.message);
	for (size_t i = 0; i < json_object_array_length(traces); i++) {
		json_object *trace = json_object_array_get_idx(traces, i);
		bool is_background = member_number(trace, "Background");

		if (!is_background && !ends_foreground)
			return fail(
				"%s runs in the foreground and would be lost; wait for its end, "
				"or detach it",
				member_text(trace, "Name"));
		if (is_background && !*member_text(trace, "Config"))
			former_add(former, member_text(trace, "Name"));
	}
	if (bus_call(bus, BUS_PREPARE_SWAP, NULL, &error, "") ||
	    bus_call(bus, BUS_DETACH, NULL, &error, "sb", "", false))
		return fail("%s", error.message);
	return EXIT_SUCCESS;
}

static int save_slot(struct module *module, const struct module_slot *slot)
{
	AUTO(freep) char *path = xasprintf(SAVED_FOLDER "/slot-%u", slot->info.id);
	AUTO(buffer_release) struct buffer metadata = { 0 };
	AUTO(buffer_release) struct buffer bytes = { 0 };
	struct wire wire = wire_writer(&bytes);

	if (module_slot_metadata(module, slot->info.id, &metadata))
		return fail("cannot save trace %s: %s", slot->name, module_reason(module));
	wire_saved_trace(&wire, &(struct saved_trace){ .name = slot->name,
						       .metadata = metadata.data,
						       .metadata_size = metadata.size });
	mkdir(SAVED_FOLDER, 0700);

	AUTO(closep) int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
	if (fd < 0 || write(fd, bytes.data, bytes.size) != (ssize_t)bytes.size)
		return fail("cannot save trace %s in %s: %m", slot->name, path);
	return EXIT_SUCCESS;
}

/* For a module whose own daemon has gone, so that nothing can read its traces' output. */
static int remove_slots(struct module *module)
{
	struct module_slot slot;

	for (u32 from = 0; !module_slot_next(module, from, &slot); from = slot.info.id + 1) {
		if (slot.info.state == TC_SLOT_RUNNING && save_slot(module, &slot))
			return EXIT_FAILURE;
		warn_user("%s loses its unread output, and its end probes do not run", slot.name);
		module_slot_remove(module, slot.info.id);
	}
	return EXIT_SUCCESS;
}

static bool daemon_answers(void)
{
	AUTO(sd_bus_flush_close_unrefp) sd_bus *bus = NULL;
	struct error error;

	return !bus_connect(&bus, &error) && !bus_call(bus, BUS_GET_STATUS, NULL, &error, "");
}

/* is_upgrade is set if the module has another protocol, so that there is no way but to swap it. */
static int empty_module(bool *is_upgrade, struct former *former)
{
	AUTO(module_freep) struct module *module = NULL;
	u32 protocol;

	*is_upgrade =
		!module_connect_any(&module, &protocol, NULL) && protocol != TC_PROTOCOL_VERSION;
	if (*is_upgrade && !daemon_answers())
		return remove_slots(module);
	return end_traces(*is_upgrade, former);
}

/* The reload has reported on the configured ones. */
static int report_attached_by_hand(const struct former *former)
{
	AUTO(sd_bus_flush_close_unrefp) sd_bus *bus = NULL;
	int status = EXIT_SUCCESS;
	struct error error;

	if (bus_connect(&bus, &error))
		return fail("%s", error.message);
	VEC_FOR_EACH(name, &former->names) {
		if (bus_call(bus, BUS_LIST_TRACES, NULL, &error, "s", *name))
			status = fail("%s is not running again; see 'tracectl logs %s'", *name,
				      *name);
		else
			printf("%s: started\n", *name);
	}
	return status;
}

int module_swap(void)
{
	AUTO(former_release) struct former former = { 0 };
	struct installed_module installed;
	struct error error;
	bool is_upgrade;

	if (geteuid())
		return fail("permission denied: only root may swap the module");
	if (find_installed(&installed, &error))
		return fail("there is no module to swap in: %s", error.message);
	if (installed.protocol != TC_PROTOCOL_VERSION)
		return fail(
			"the installed module speaks protocol %u, and this version of tracectl %u; "
			"install the module of version " TRACECTL_VERSION " first",
			installed.protocol, TC_PROTOCOL_VERSION);

	AUTO(closep) int lock = open(LOCK_PATH, O_RDONLY | O_CREAT | O_CLOEXEC, 0600);
	if (lock < 0 || flock(lock, LOCK_EX))
		return fail("cannot lock " LOCK_PATH ": %m");
	if (RUN(MODPROBE, "--dry-run", MODULE) || empty_module(&is_upgrade, &former))
		return EXIT_FAILURE;

	/* From here on, whatever fails, the traces are armed again if there is any module. */
	int status = RUN("systemctl", "stop", UNITS) ?: unload() ?: RUN(MODPROBE, MODULE);
	if (!status)
		printf("Swapped the module for build %s.\n",
		       build_id_format(&installed.build_id).text);
	fflush(stdout);
	if (RUN("systemctl", "start", UNITS))
		return fail("no trace is armed; once the module loads, run 'tracectl reload'");
	/* A package's upgrade must not lift an emergency stop. */
	if (is_upgrade && !access(EMERGENCY_STOP_PATH, F_OK))
		return status;
	status |= reload_configuration();
	return status | report_attached_by_hand(&former);
}
