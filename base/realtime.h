/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The time of day, in microseconds since 1970. */
#pragma once

unsigned long long realtime_usec(void);

struct utc_text {
	char text[32];
};

/* "2024-03-01 12:00:00 UTC" */
struct utc_text format_utc(unsigned long long usec);
