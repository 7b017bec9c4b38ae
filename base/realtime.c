// SPDX-License-Identifier: GPL-2.0-or-later
#include "base/realtime.h"

#include <time.h>

unsigned long long realtime_usec(void)
{
	struct timespec now;

	clock_gettime(CLOCK_REALTIME, &now);
	return now.tv_sec * 1000000ULL + now.tv_nsec / 1000;
}

struct utc_text format_utc(unsigned long long usec)
{
	time_t seconds = (time_t)(usec / 1000000);
	struct utc_text result = { "" };
	struct tm parts;

	if (gmtime_r(&seconds, &parts))
		strftime(result.text, sizeof(result.text), "%F %T UTC", &parts);
	return result;
}
