// SPDX-License-Identifier: GPL-2.0-or-later
#include <fcntl.h>
#include <paths.h>
#include <spawn.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "base/cleanup.h"
#include "base/pids.h"
#include "ctl/cli/message.h"
#include "ctl/run/session.h"
#include "ctl/run/signals.h"
#include "translator/bundle/options.h"

#define MAX_COMMANDS 64 /* at once */
/* How long the commands of system() get to finish, so that their output comes before a prompt. */
#define COMMANDS_GRACE_NS (5 * NSEC_PER_SEC)

/* The first process of -F: it shows the second's pid once that has started, or shares its fate. */
static _Noreturn void wait_for_start(pid_t pid, int started_fd)
{
	int status = 0;
	char byte;

	if (read(started_fd, &byte, 1) == 1) {
		printf("%d\n", pid);
		_exit(fflush(stdout) ? EXIT_FAILURE : EXIT_SUCCESS);
	}
	waitpid(pid, &status, 0);
	_exit(WIFEXITED(status) ? WEXITSTATUS(status) : EXIT_FAILURE);
}

static int fork_into_background(struct session *session, struct error *error)
{
	int ends[2];
	pid_t pid = pipe2(ends, O_CLOEXEC) ? -1 : fork();

	if (pid < 0)
		return error_set(error, -errno, "-F: cannot fork: %m");
	if (pid) {
		close(ends[1]);
		wait_for_start(pid, ends[0]);
	}
	close(ends[0]);
	session->started_fd = ends[1];
	setsid();
	return 0;
}

static void leave_terminal(struct session *session)
{
	AUTO(closep) int started_fd = MOVE_FD(session->started_fd);
	AUTO(closep) int null_fd = open(_PATH_DEVNULL, O_RDWR | O_CLOEXEC);

	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO && null_fd >= 0; fd++)
		dup2(null_fd, fd);
	session->has_failed |= write(started_fd, "", 1) != 1;
}

/* The program's own path if that still leads to it, which it may not from another root. */
static const char *program_of(struct arena *arena, pid_t pid)
{
	const char *link = arena_printf(arena, "/proc/%d/exe", pid);
	const char *in_proc = arena_printf(arena, "/proc/%d/exe", pid_in_proc(pid));
	AUTO(freep) char *path = realpath(in_proc, NULL);
	struct stat by_link, by_path;

	if (stat(in_proc, &by_link))
		return NULL;
	if (!path || stat(path, &by_path) || by_path.st_dev != by_link.st_dev ||
	    by_path.st_ino != by_link.st_ino)
		return link;
	return arena_strdup(arena, path);
}

/* Under --sysroot the program is that root's, which need not be ours too. */
static const char *program_in_root(struct attach_options *options)
{
	AUTO(freep) char *root = realpath(options->sysroot, NULL);
	const char *name = command_first_word(&options->arena, options->command);
	size_t length = root ? strlen(root) : 0;

	return length > 1 && !strncmp(name, root, length) && name[length] == '/' ? name + length :
										   name;
}

void describe_target(struct attach_options *options)
{
	struct translate_request *request = &options->request;
	struct command command;

	if (request->target_pid)
		request->target_path = program_of(&options->arena, (pid_t)request->target_pid);
	else
		request->library_path = getenv("LD_LIBRARY_PATH");
	if (!options->command)
		return;
	if (!command_parse(&options->arena, options->command, &command, NULL)) {
		request->target_path = command.program;
		request->library_path = command.library_path ?: request->library_path;
	}
	if (options->sysroot && !options->settings.bundle)
		request->target_path = program_in_root(options);
}

static int choose_target(struct session *session, struct error *error)
{
	struct attach_options *options = session->options;
	struct command command;

	options->request.client_pid = getpid();
	describe_target(options);
	if (!options->command || !attach_options_run_script(options))
		return 0;

	int err = command_parse(&options->arena, options->command, &command, error) ?:
			  target_fork(&session->target, &command, error);
	options->request.target_pid = session->target.pid;
	return err;
}

int session_begin(struct session *session, struct attach_options *options, struct error *error)
{
	bool runs = attach_options_run_script(options);
	int err = 0;

	*session = (struct session){ .options = options, .started_fd = -1 };
	if (runs && options->flight_recorder && options->output_path)
		err = fork_into_background(session, error);
	err = err ?: choose_target(session, error);
	if (err || !runs)
		return err;

	if (options->namespaces_pid && !options->request.user_runtime)
		VEC_PUSH_IN(&options->arena, &options->request.globals,
			    arena_printf(&options->arena, NAMESPACES_GLOBAL "=%u",
					 options->namespaces_pid));
	/* As a probe, the time-out holds in the background too, and behind a blocked terminal. */
	if (options->trace.timeout_ms && !options->settings.bundle)
		VEC_PUSH_IN(&options->arena, &options->request.extra_scripts,
			    timeout_probe(options));
	return destination_open(&session->destination, options, error);
}

static bool reports_run(const struct session *session)
{
	const struct translate_request *request = &session->options->request;

	return request->called_as_stap ? request->verbose_passes & PASS_BIT(PASS_RUN) :
					 request->verbosity && !request->user_runtime;
}

void session_announce(struct session *session)
{
	if (MOVE_OUT(session->is_announced, true))
		return;
	session->run_start = pass_clock_now();
	if (reports_run(session))
		fprintf(stderr, "Pass %d: starting run.\n", PASS_RUN);
}

static void announce_end(const struct session *session, int status)
{
	AUTO(buffer_release) struct buffer lines = {};

	if (!session->is_announced || !session->options->request.called_as_stap)
		return;
	if (reports_run(session))
		progress_add_end(&lines, PASS_RUN, "run completed", &session->run_start);
	if (status && strcmp(program_invocation_short_name, "staprun") != 0)
		progress_add_failure(&lines, PASS_RUN);
	fputs(buffer_text(&lines), stderr);
}

void session_started(struct session *session)
{
	if (session->started_fd >= 0)
		leave_terminal(session);
	target_release(&session->target);
}

void session_write(struct session *session, const char *data, size_t size)
{
	struct error error;
	int err;

	if (session->is_output_closed)
		return;
	err = destination_write(&session->destination, data, size, &error);
	session->is_output_closed = err;
	/* A reader that has seen enough, such as head(1), is no failure. */
	if (err && err != -EPIPE)
		session->has_failed = fail("%s", error.message);
}

void session_switch_file(struct session *session)
{
	struct error error;

	if (!session->is_output_closed && destination_switch(&session->destination, &error)) {
		session->is_output_closed = true;
		session->has_failed = fail("%s", error.message);
	}
}

static void reap_commands(struct session *session)
{
	for (size_t i = session->commands.count; i--;)
		if (waitpid(session->commands.items[i], NULL, WNOHANG))
			session->commands.items[i] =
				session->commands.items[--session->commands.count];
}

static void wait_for_commands(struct session *session, size_t most_left, u64 deadline_ns)
{
	reap_commands(session);
	while (session->commands.count > most_left && tc_clock_ns() < deadline_ns) {
		signals_wait(-1, deadline_ns);
		reap_commands(session);
	}
}

void session_run_command(struct session *session, const char *command)
{
	char *words[] = { "sh", "-c", "--", (char *)command, NULL };
	pid_t pid;
	int err;

	wait_for_commands(session, MAX_COMMANDS - 1, tc_clock_ns() + COMMANDS_GRACE_NS);
	err = posix_spawn(&pid, _PATH_BSHELL, NULL, NULL, words, environ);
	if (err)
		warn_user("system(): cannot run '%s': %s", command, strerror(err));
	else
		VEC_PUSH(&session->commands, pid);
}

bool session_wants_stop(struct session *session)
{
	reap_commands(session);
	if (signals_take_switch())
		session_switch_file(session);
	return target_has_ended(&session->target) || signals_want_stop() ||
	       session->is_output_closed;
}

/* As with stap, a command that fails makes the run fail, unless Ctrl-C was what ended it. */
static bool report_target(const struct session *session)
{
	int status = session->target.status;

	if (!session->target.has_ended || !status || signals_want_stop() ||
	    (WIFSIGNALED(status) && WTERMSIG(status) == SIGPIPE))
		return true;
	if (session->options->request.no_warnings)
		return false;
	if (WIFSIGNALED(status))
		warn_user("the command of -c was ended by signal %d (%s)", WTERMSIG(status),
			  strsignal(WTERMSIG(status)));
	else
		warn_user("the command of -c exited with status %d", WEXITSTATUS(status));
	return false;
}

int session_finish(struct session *session, int status)
{
	if (!report_target(session) || session->has_failed)
		status = EXIT_FAILURE;
	target_dismiss(&session->target);
	wait_for_commands(session, 0, tc_clock_ns() + COMMANDS_GRACE_NS);
	VEC_FREE(&session->commands);
	destination_close(&session->destination);
	closep(&session->started_fd);
	announce_end(session, status);
	return status;
}
