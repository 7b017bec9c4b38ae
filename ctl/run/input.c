// SPDX-License-Identifier: GPL-2.0-or-later
#include "ctl/run/input.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <termios.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/buffer.h"
#include "base/cleanup.h"
#include "ctl/cli/message.h"

/* No string of a script is longer. */
#define MAX_LINE (1U << 16)
#define RETRY_MS 10

struct feeder {
	int characters, lines; /* either may be -1 */
	struct buffer line;
};

/* The child's, for its signal handler. */
static struct termios terminal;
static volatile sig_atomic_t has_changed_terminal;

static int open_probe(const char *trace, const char *name)
{
	AUTO(freep) char *path = xasprintf("/proc/systemtap/%s/%s", trace, name);

	return open(path, O_WRONLY | O_CLOEXEC);
}

static struct feeder feeder_open(const char *trace)
{
	return (struct feeder){ .characters = open_probe(trace, "__stdin"),
				.lines = open_probe(trace, "__stdin_lines") };
}

static void feeder_release(struct feeder *feeder)
{
	closep(&feeder->characters);
	closep(&feeder->lines);
	buffer_release(&feeder->line);
}

bool input_is_wanted(const char *trace)
{
	AUTO(feeder_release) struct feeder feeder = feeder_open(trace);

	return feeder.characters >= 0 || feeder.lines >= 0;
}

static _Noreturn void leave(int signal)
{
	if (has_changed_terminal)
		tcsetattr(STDIN_FILENO, TCSANOW, &terminal);
	_exit(0);
}

/* A script that takes single keys shows them itself, if it wants them shown. */
static void take_single_keys(void)
{
	if (tcgetattr(STDIN_FILENO, &terminal))
		return;

	struct termios changed = terminal;
	changed.c_lflag &= ~(ICANON | ECHO);
	changed.c_cc[VMIN] = 1;
	changed.c_cc[VTIME] = 0;
	has_changed_terminal = true;
	tcsetattr(STDIN_FILENO, TCSANOW, &changed);
}

/* One write is one hit, and what does not fit a string is dropped. A skipped hit is repeated. */
static void deliver(int fd, const char *text, size_t size)
{
	while (fd >= 0 && write(fd, text, size) < 0) {
		if (errno != EAGAIN && errno != EINTR)
			leave(0);
		poll(NULL, 0, RETRY_MS);
	}
}

static void feed(struct feeder *feeder, char character)
{
	deliver(feeder->characters, &character, 1);
	if (feeder->line.size < MAX_LINE)
		buffer_add(&feeder->line, &character, 1);
	if (character == '\n') {
		deliver(feeder->lines, feeder->line.data, feeder->line.size);
		buffer_truncate(&feeder->line, 0);
	}
}

static _Noreturn void run_feeder(struct feeder *feeder, pid_t parent)
{
	struct pollfd input = { .fd = STDIN_FILENO, .events = POLLIN };
	char text[4096];
	sigset_t none;

	signal(SIGINT, leave);
	signal(SIGHUP, leave);
	signal(SIGTERM, leave);
	sigemptyset(&none);
	sigprocmask(SIG_SETMASK, &none, NULL);
	if (prctl(PR_SET_PDEATHSIG, SIGTERM) || getppid() != parent)
		leave(0);
	if (feeder->characters >= 0)
		take_single_keys();

	for (;;) {
		ssize_t size = read(STDIN_FILENO, text, sizeof(text));

		if (size < 0 && (errno == EAGAIN || errno == EINTR))
			poll(&input, 1, -1);
		else if (size <= 0)
			leave(0);
		for (ssize_t i = 0; i < size; i++)
			feed(feeder, text[i]);
	}
}

pid_t input_start(const char *trace)
{
	AUTO(feeder_release) struct feeder feeder = feeder_open(trace);
	pid_t parent = getpid();

	if (feeder.characters < 0 && feeder.lines < 0)
		return 0;

	pid_t child = fork();
	if (!child)
		run_feeder(&feeder, parent);
	if (child < 0)
		warn_user("the script's input probes get nothing: cannot fork: %m");
	return child < 0 ? 0 : child;
}

void input_stop(pid_t feeder)
{
	if (!feeder)
		return;
	kill(feeder, SIGTERM);
	/* In a background job it has been stopped for reading the terminal. */
	kill(feeder, SIGCONT);
	waitpid(feeder, NULL, 0);
}
