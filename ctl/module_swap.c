// SPDX-License-Identifier: GPL-2.0-or-later
#include "ctl/module_swap.h"

#include <fcntl.h>
#include <spawn.h>
#include <string.h>
#include <sys/file.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "base/buffer.h"
#include "ctl/bus.h"
#include "ctl/message.h"
#include "ctl/verbs.h"
#include "translator/object/kernel_files.h"

#define MODULE "tracectl"
#define UNITS "tracectld.socket", "tracectld.service"
#define MODPROBE "/sbin/modprobe"
#define LOCK_PATH "/run/tracectl-swap.lock"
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

static int find_installed_build(struct build_id *ret, struct error *error)
{
	struct kernel_id kernel;
	struct elf_file *file;
	int err = kernel_id_running(&direct_opener, &kernel, error) ?:
			  kernel_find_module(&direct_opener, &kernel, MODULE, NULL, &file, error);

	if (err)
		return err;
	*ret = file->build_id;
	elf_file_free(file);
	return 0;
}

bool module_swap_is_pending(void)
{
	struct build_id loaded = loaded_build(), installed;

	return loaded.size && !find_installed_build(&installed, NULL) &&
	       strcmp(build_id_format(&loaded).text, build_id_format(&installed).text) != 0;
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

/* Ends every trace in good order. ret receives those that there were. */
static int end_traces(json_object **ret)
{
	AUTO(sd_bus_flush_close_unrefp) sd_bus *bus = NULL;
	struct error error;

	if (bus_connect(&bus, &error) || bus_call(bus, BUS_LIST_TRACES, ret, &error, "s", ""))
		return fail("%s", error.message);
	for (size_t i = 0; i < json_object_array_length(*ret); i++) {
		json_object *trace = json_object_array_get_idx(*ret, i);

		if (!member_number(trace, "Background"))
			return fail(
				"%s runs in the foreground and would be lost; wait for its end, "
				"or detach it",
				member_text(trace, "Name"));
	}
	if (bus_call(bus, BUS_PREPARE_SWAP, NULL, &error, "") ||
	    bus_call(bus, BUS_DETACH, NULL, &error, "sb", "", false))
		return fail("%s", error.message);
	return EXIT_SUCCESS;
}

/* The reload has reported on the configured ones. */
static int report_attached_by_hand(json_object *former)
{
	AUTO(sd_bus_flush_close_unrefp) sd_bus *bus = NULL;
	int status = EXIT_SUCCESS;
	struct error error;

	if (bus_connect(&bus, &error))
		return fail("%s", error.message);
	for (size_t i = 0; i < json_object_array_length(former); i++) {
		json_object *trace = json_object_array_get_idx(former, i);
		const char *name = member_text(trace, "Name");

		if (*member_text(trace, "Config"))
			continue;
		if (bus_call(bus, BUS_LIST_TRACES, NULL, &error, "s", name))
			status =
				fail("%s is not running again; see 'tracectl logs %s'", name, name);
		else
			printf("%s: started\n", name);
	}
	return status;
}

int module_swap(void)
{
	AUTO(json_object_putp) json_object *former = NULL;
	struct build_id installed;
	struct error error;

	if (geteuid())
		return fail("permission denied: only root may swap the module");
	if (find_installed_build(&installed, &error))
		return fail("there is no module to swap in: %s", error.message);

	AUTO(closep) int lock = open(LOCK_PATH, O_RDONLY | O_CREAT | O_CLOEXEC, 0600);
	if (lock < 0 || flock(lock, LOCK_EX))
		return fail("cannot lock " LOCK_PATH ": %m");
	if (RUN(MODPROBE, "--dry-run", MODULE) || end_traces(&former))
		return EXIT_FAILURE;

	/* From here on, whatever fails, the traces are armed again if there is any module. */
	int status = RUN("systemctl", "stop", UNITS) ?: unload() ?: RUN(MODPROBE, MODULE);
	if (!status)
		printf("Swapped the module for build %s.\n", build_id_format(&installed).text);
	fflush(stdout);
	if (RUN("systemctl", "start", UNITS))
		return fail("no trace is armed; once the module loads, run 'tracectl reload'");
	status |= reload_configuration();
	return status | report_attached_by_hand(former);
}
