// SPDX-License-Identifier: GPL-2.0-or-later
#include "translator/request/progress.h"

#include <sys/resource.h>

#include "base/cleanup.h"

static u64 milliseconds(struct timeval time)
{
	return (u64)time.tv_sec * 1000 + time.tv_usec / 1000;
}

struct pass_clock pass_clock_now(void)
{
	struct rusage own = {}, children = {};

	getrusage(RUSAGE_SELF, &own);
	getrusage(RUSAGE_CHILDREN, &children);
	return (struct pass_clock){
		.user_ms = milliseconds(own.ru_utime) + milliseconds(children.ru_utime),
		.system_ms = milliseconds(own.ru_stime) + milliseconds(children.ru_stime),
		.real_ms = tc_clock_ns() / (NSEC_PER_SEC / 1000),
	};
}

static void add_memory(struct buffer *to)
{
	enum { VIRTUAL, RESIDENT, SHARED, TEXT, LIBRARIES, DATA, FIELDS };
	AUTO(fclosep) FILE *file = fopen("/proc/self/statm", "re");
	u64 kb[FIELDS];
	char line[160], *rest = file && fgets(line, sizeof(line), file) ? line : "";

	for (int i = 0; i < FIELDS; i++)
		kb[i] = strtoull(rest, &rest, 10) * (getpagesize() / 1024);
	buffer_printf(to, " using %lluvirt/%llures/%llushr/%lludata kb,", kb[VIRTUAL], kb[RESIDENT],
		      kb[SHARED], kb[DATA]);
}

void progress_add_end(struct buffer *to, enum pass pass, const char *what,
		      const struct pass_clock *start)
{
	struct pass_clock now = pass_clock_now();

	buffer_printf(to, "Pass %d: %s", pass, what);
	if (pass < PASS_GENERATE)
		add_memory(to);
	buffer_printf(to, " in %lluusr/%llusys/%llureal ms.\n", now.user_ms - start->user_ms,
		      now.system_ms - start->system_ms, now.real_ms - start->real_ms);
}

void progress_add_failure(struct buffer *to, enum pass pass)
{
	static const char *const names[] = {
		[PASS_PARSE] = "parse",	      [PASS_ELABORATE] = "analysis",
		[PASS_LOWER] = "translation", [PASS_GENERATE] = "compilation",
		[PASS_RUN] = "run",
	};

	buffer_printf(to, "Pass %d: %s failed.  [man error::pass%d]\n", pass, names[pass], pass);
}
