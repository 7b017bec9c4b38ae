// SPDX-License-Identifier: GPL-2.0-or-later
#include "ctl/run/stop_thread.h"

#include <poll.h>
#include <pthread.h>
#include <signal.h>

#include "base/pids.h"
#include "ctl/client/bus.h"
#include "ctl/run/signals.h"

/* Time for a main thread that is not stuck to do the work itself. */
#define HEAD_START_USEC 100000

struct stop_thread {
	char *trace_name;
	struct pollfd causes[2];
};

static void *stop_when_asked(void *arg)
{
	AUTO(sd_bus_flush_close_unrefp) sd_bus *bus = NULL;
	struct stop_thread *stop_thread = arg;

	while (poll(stop_thread->causes, ARRAY_SIZE(stop_thread->causes), -1) < 0 && errno == EINTR)
		;
	usleep(HEAD_START_USEC);
	if (!bus_connect(&bus, NULL))
		bus_call(bus, BUS_STOP, NULL, NULL, "sb", stop_thread->trace_name, 0);
	return NULL;
}

void stop_thread_start(const char *trace_name, pid_t target)
{
	static struct stop_thread stop_thread;
	sigset_t all, usual;
	pthread_t thread;

	stop_thread = (struct stop_thread){
		.trace_name = xstrdup(trace_name),
		.causes = { { .fd = signals_stop_fd(), .events = POLLIN },
			    { .fd = target ? pidfd_of(target) : -1, .events = POLLIN } },
	};
	/* Signals must go on waking the main thread. */
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &usual);
	if (!pthread_create(&thread, NULL, stop_when_asked, &stop_thread))
		pthread_detach(thread);
	pthread_sigmask(SIG_SETMASK, &usual, NULL);
}
