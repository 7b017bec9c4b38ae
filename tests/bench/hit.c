// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The benchmark's workload: hit sys|user COUNT [RATE]
 *
 * Under 28 distinct frames it calls getppid(2) or leaf() COUNT times, and prints the nanoseconds
 * per call of the fastest of ten batches. With a RATE per second, it calls in bursts of 100
 * instead. Build with -O2 -g -fomit-frame-pointer.
 */
#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

enum { BATCHES = 10, BURST = 100 };

static volatile long sink;

__attribute__((noipa)) void leaf(long i)
{
	sink += i;
}

__attribute__((noipa)) static long batch(long count, bool sys)
{
	struct timespec start, end;

	clock_gettime(CLOCK_MONOTONIC, &start);
	for (long i = 0; i < count; i++) {
		if (sys)
			syscall(SYS_getppid);
		else
			leaf(i);
	}
	clock_gettime(CLOCK_MONOTONIC, &end);
	return ((end.tv_sec - start.tv_sec) * 1000000000L + end.tv_nsec - start.tv_nsec) / count;
}

#define FRAME(name, callee, words)                                    \
	__attribute__((noipa)) static long name(long count, bool sys) \
	{                                                             \
		volatile long pad[words];                             \
		pad[0] = 0;                                           \
		return callee(count, sys) + pad[0];                   \
	}
#define FOUR(p, callee) \
	FRAME(p##1, callee, 1) FRAME(p##2, p##1, 5) FRAME(p##3, p##2, 12) FRAME(p##4, p##3, 30)

FOUR(a, batch)
FOUR(b, a4)
FOUR(c, b4)
FOUR(d, c4)
FOUR(e, d4)
FOUR(f, e4)
FOUR(g, f4)

static void wait_after(struct timespec *time, long nanoseconds)
{
	time->tv_nsec += nanoseconds;
	time->tv_sec += time->tv_nsec / 1000000000;
	time->tv_nsec %= 1000000000;
	clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, time, NULL);
}

int main(int argc, char **argv)
{
	if (argc < 3 || atol(argv[2]) < BATCHES) {
		fprintf(stderr, "usage: hit sys|user COUNT [RATE]\n");
		return 2;
	}

	long rate = argc > 3 ? atol(argv[3]) : 0, best = LONG_MAX;
	long size = rate ? BURST : atol(argv[2]) / BATCHES;
	struct timespec due;

	clock_gettime(CLOCK_MONOTONIC, &due);
	for (long i = 0; i < atol(argv[2]) / size; i++) {
		long ns = g4(size, !strcmp(argv[1], "sys"));

		if (ns < best)
			best = ns;
		if (rate)
			wait_after(&due, BURST * 1000000000L / rate);
	}
	printf("ns_per_call %ld\n", best);
	return 0;
}
