// SPDX-License-Identifier: GPL-2.0-or-later
#include <paths.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <wordexp.h>

#include "base/cleanup.h"
#include "ctl/run/signals.h"
#include "ctl/run/target.h"

#define GRACE_NS NSEC_PER_SEC
#define STATUS_CANNOT_EXECUTE 126

static bool is_program(const char *path)
{
	struct stat status;

	return !stat(path, &status) && S_ISREG(status.st_mode) && !eaccess(path, X_OK);
}

static const char *find_program(struct arena *arena, const char *name)
{
	char *folders = arena_strdup(arena, getenv("PATH") ?: _PATH_STDPATH);

	if (strchr(name, '/'))
		return is_program(name) ? name : NULL;
	for (const char *folder; (folder = strsep(&folders, ":"));) {
		const char *path = arena_printf(arena, "%s/%s", *folder ? folder : ".", name);

		if (is_program(path))
			return path;
	}
	return NULL;
}

static bool is_assignment(const char *word)
{
	return word[strcspn(word, "=/")] == '=';
}

/* An assignment, a keyword or a built-in: no program of that name can be expected. */
static bool is_shell_word(const char *word)
{
	static const char *const words[] = { "!",    ".",    ":",      "cd",   "command",
					     "eval", "exec", "exit",   "read", "set",
					     "time", "trap", "ulimit", "umask" };

	for (size_t i = 0; i < ARRAY_SIZE(words); i++)
		if (strcmp(word, words[i]) == 0)
			return true;
	return is_assignment(word);
}

/* Those that come first, or after env(1). */
static void take_assignments(struct arena *arena, char **words, struct command *command)
{
	static const char prefix[] = "LD_LIBRARY_PATH=";
	char **word = words + !strcmp(basename(*words), "env");

	for (; *word && is_assignment(*word); word++)
		if (!strncmp(*word, prefix, strlen(prefix)))
			command->library_path = *word + strlen(prefix);
	if (*word && is_assignment(*words))
		command->program = find_program(arena, *word);
}

static void use_shell(struct arena *arena, const char *text, struct command *ret)
{
	char *words[] = { "sh", "-c", arena_strdup(arena, text), NULL };
	const char *first = text + strspn(text, " \t\n");

	*ret = (struct command){
		.words = arena_memdup(arena, words, sizeof(words)),
		.path = _PATH_BSHELL,
		.program = find_program(arena,
					arena_strndup(arena, first, strcspn(first, " \t\n;&|<>"))),
	};
}

const char *command_first_word(struct arena *arena, const char *text)
{
	char *rest = arena_strdup(arena, text);

	for (const char *word; (word = strsep(&rest, " \t\n;&|<>'\""));)
		if (*word && !is_assignment(word))
			return word;
	return "";
}

int command_parse(struct arena *arena, const char *text, struct command *ret, struct error *error)
{
	wordexp_t expanded;
	int err = wordexp(text, &expanded, WRDE_NOCMD);
	const char *path;
	char **words;

	if (err) {
		use_shell(arena, text, ret);
		return 0;
	}
	words = arena_alloc(arena, (expanded.we_wordc + 1) * sizeof(*words));
	for (size_t i = 0; i < expanded.we_wordc; i++)
		words[i] = arena_strdup(arena, expanded.we_wordv[i]);
	wordfree(&expanded);
	if (!words[0])
		return error_set(error, -EINVAL, "-c: the command is empty");

	path = find_program(arena, words[0]);
	if (path)
		*ret = (struct command){ .words = words, .path = path, .program = path };
	else if (is_shell_word(words[0]))
		use_shell(arena, text, ret);
	else
		return error_set(error, -ENOENT, "-c: %s: %s", words[0],
				 access(words[0], F_OK) || !strchr(words[0], '/') ?
					 "command not found" :
					 "not an executable file");
	take_assignments(arena, words, ret);
	return 0;
}

/*
 * A stop takes effect after the system call that asked for it has returned, so no probe sees any
 * part of that call. A SIGCONT from job control is not a release.
 */
static _Noreturn void run_child(const struct command *command, const volatile bool *is_released,
				pid_t parent)
{
	pid_t self = getpid();

	prctl(PR_SET_PDEATHSIG, SIGKILL);
	if (getppid() != parent)
		_exit(EXIT_FAILURE);
	while (!*is_released)
		kill(self, SIGSTOP);

	execvp(command->path, command->words);
	fprintf(stderr, "%s: cannot execute %s: %m\n", program_invocation_short_name,
		command->path);
	_exit(STATUS_CANNOT_EXECUTE);
}

static void wait_for_change(struct target *target, int flags)
{
	if (!target->pid || waitpid(target->pid, &target->status, flags) <= 0 ||
	    WIFSTOPPED(target->status))
		return;
	target->pid = 0;
	target->has_ended = true;
}

int target_fork(struct target *target, const struct command *command, struct error *error)
{
	void *flag =
		mmap(NULL, sizeof(bool), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	pid_t parent = getpid(), pid;

	if (flag == MAP_FAILED)
		return error_set(error, -errno, "-c: cannot map memory: %m");
	target->is_released = flag;

	pid = fork();
	if (pid < 0)
		return error_set(error, -errno, "-c: cannot fork: %m");
	if (!pid)
		run_child(command, flag, parent);

	target->pid = pid;
	wait_for_change(target, WUNTRACED);
	return 0;
}

void target_release(struct target *target)
{
	if (!target->pid)
		return;
	*target->is_released = true;
	kill(target->pid, SIGCONT);
}

bool target_has_ended(struct target *target)
{
	wait_for_change(target, WNOHANG);
	return target->has_ended;
}

void target_dismiss(struct target *target)
{
	u64 deadline_ns = tc_clock_ns() + GRACE_NS;

	if (target->pid && *target->is_released) {
		kill(target->pid, SIGTERM);
		while (!target_has_ended(target) && tc_clock_ns() < deadline_ns)
			signals_wait(-1, deadline_ns);
	}
	if (target->pid) {
		kill(target->pid, SIGKILL);
		wait_for_change(target, 0);
	}
	if (target->is_released)
		munmap((void *)target->is_released, sizeof(bool));
	*target = (struct target){};
}
