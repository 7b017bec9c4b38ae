// SPDX-License-Identifier: GPL-2.0-or-later
#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "ctl/run/signals.h"

static const int caught[] = { SIGINT, SIGTERM, SIGHUP, SIGCHLD, SIGPIPE, SIGUSR2 };

static volatile sig_atomic_t wants_stop, wants_switch, has_news;
static int stop_fd = -1;
static u64 first_stop_ns; /* the handler's own */

static void on_signal(int number)
{
	int saved_errno = errno;

	has_news = true;
	if (number == SIGUSR2)
		wants_switch = true;
	if (number == SIGCHLD || number == SIGPIPE || number == SIGUSR2)
		return;

	/* timeout(1) and sudo deliver one signal twice, which is not impatience. */
	if (!wants_stop)
		first_stop_ns = tc_clock_ns();
	else if (tc_clock_ns() - first_stop_ns >= NSEC_PER_SEC)
		_exit(EXIT_FAILURE);
	wants_stop = true;
	eventfd_write(stop_fd, 1);
	errno = saved_errno;
}

static sigset_t caught_set(void)
{
	sigset_t set;

	sigemptyset(&set);
	for (size_t i = 0; i < ARRAY_SIZE(caught); i++)
		sigaddset(&set, caught[i]);
	return set;
}

void signals_catch(void)
{
	struct sigaction action = {
		.sa_handler = on_signal,
		.sa_mask = caught_set(),
		.sa_flags = SA_RESTART | SA_NOCLDSTOP,
	};

	stop_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	for (size_t i = 0; i < ARRAY_SIZE(caught); i++) {
		struct sigaction old;

		sigaction(caught[i], NULL, &old);
		/* nohup(1) is obeyed, but not the shell that ignores SIGINT for `tracectl &`. */
		if (caught[i] != SIGHUP || old.sa_handler != SIG_IGN)
			sigaction(caught[i], &action, NULL);
	}
	sigprocmask(SIG_UNBLOCK, &action.sa_mask, NULL);
}

bool signals_want_stop(void)
{
	return wants_stop;
}

bool signals_take_switch(void)
{
	bool wanted = wants_switch;

	if (wanted)
		wants_switch = false;
	return wanted;
}

int signals_stop_fd(void)
{
	return stop_fd;
}

void signals_wait(int fd, u64 deadline_ns)
{
	struct pollfd input = { .fd = fd, .events = POLLIN };
	u64 now_ns = tc_clock_ns();
	u64 left_ns = deadline_ns > now_ns ? deadline_ns - now_ns : 0;
	struct timespec left = { (time_t)(left_ns / NSEC_PER_SEC), (long)(left_ns % NSEC_PER_SEC) };
	sigset_t blocked = caught_set(), usual;

	sigprocmask(SIG_BLOCK, &blocked, &usual);
	if (!has_news)
		ppoll(&input, 1, deadline_ns == U64_MAX ? NULL : &left, &usual);
	has_news = false;
	sigprocmask(SIG_SETMASK, &usual, NULL);
}
