// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * A workload for the memory manager: spawn fork|exec|mmap-data|mmap-code COUNT
 *
 * Prints the nanoseconds per call of the fastest of ten batches.
 */
#include <err.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum { BATCHES = 10, PAGE = 4096 };

static int own_file;

static void run_child(const char *program)
{
	pid_t child = fork();
	int status;

	if (!child)
		_exit(program ? execl(program, program, NULL) : 0);
	if (child < 0 || waitpid(child, &status, 0) < 0 || status)
		errx(1, "a child failed");
}

static void map_and_unmap(int protection, int flags, int fd)
{
	void *memory = mmap(NULL, PAGE, protection, flags | MAP_PRIVATE, fd, 0);

	if (memory == MAP_FAILED || munmap(memory, PAGE))
		err(1, "mmap");
}

static void act(const char *action)
{
	if (!strcmp(action, "fork"))
		run_child(NULL);
	else if (!strcmp(action, "exec"))
		run_child("/bin/true");
	else if (!strcmp(action, "mmap-data"))
		map_and_unmap(PROT_READ | PROT_WRITE, MAP_ANONYMOUS, -1);
	else if (!strcmp(action, "mmap-code"))
		map_and_unmap(PROT_READ | PROT_EXEC, 0, own_file);
	else
		errx(2, "there is no action %s", action);
}

static long now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return time.tv_sec * 1000000000L + time.tv_nsec;
}

int main(int argc, char **argv)
{
	long count = argc == 3 ? atol(argv[2]) / BATCHES : 0, best = LONG_MAX;

	if (count < 1)
		errx(2, "usage: spawn fork|exec|mmap-data|mmap-code COUNT");
	own_file = open("/proc/self/exe", O_RDONLY | O_CLOEXEC);
	for (int batch = 0; batch < BATCHES; batch++) {
		long start = now(), each;

		for (long i = 0; i < count; i++)
			act(argv[1]);
		each = (now() - start) / count;
		if (each < best)
			best = each;
	}
	printf("ns_per_call %ld\n", best);
	return 0;
}
