// SPDX-License-Identifier: GPL-2.0-or-later
/* Built-ins for dates and chance. */
#include "runtime/builtins/core.h"
#include "runtime/exec/state.h"

#define DAY (24 * 60 * 60)
#define DAYS_FROM_1901_TO_1970 25202
#define MAX_RANDOM_RANGE (1 << 20)

/* Over the range of ctime(), every fourth year is a leap year. */
static u32 days_in_year(u32 year)
{
	return 365 + (year % 4 == 0);
}

static u32 days_in_month(u32 year, u32 month)
{
	static const u8 days[] = { 31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31 };

	return days[month] + (month == 1 && year % 4 == 0);
}

void tc_builtin_ctime(struct tc_context *context, char *result, s64 epoch_seconds)
{
	static const char weekdays[][4] = { "Tue", "Wed", "Thu", "Fri", "Sat", "Sun", "Mon" };
	static const char months[][4] = { "Jan", "Feb", "Mar", "Apr", "May", "Jun",
					  "Jul", "Aug", "Sep", "Oct", "Nov", "Dec" };
	u64 since_1901 = (u64)epoch_seconds + (u64)DAYS_FROM_1901_TO_1970 * DAY;
	u32 days = since_1901 / (u64)DAY, seconds = since_1901 % (u64)DAY;
	u32 weekday = days % 7, year = 1901, month = 0;

	if (epoch_seconds != (s32)epoch_seconds) {
		tc_raise(context, "ctime: the time %lld is too far in the %s", epoch_seconds,
			 epoch_seconds < 0 ? "past" : "future");
		return;
	}
	while (days >= days_in_year(year))
		days -= days_in_year(year++);
	while (days >= days_in_month(year, month))
		days -= days_in_month(year, month++);
	snprintf(result, context->string_size, "%s %s %2u %02u:%02u:%02u %u", weekdays[weekday],
		 months[month], days + 1, seconds / 3600, seconds / 60 % 60, seconds % 60, year);
}

/* A linear congruential generator with Knuth's constants, of which only the high bits are good. */
s64 tc_builtin_randint(struct tc_context *context, s64 range)
{
	struct tc_lane *lane = tc_lane_of(context);

	if (range < 0 || range > MAX_RANDOM_RANGE) {
		tc_raise(context, "randint: the range %lld is not from 0 to %d", range,
			 MAX_RANDOM_RANGE);
		return 0;
	}
	lane->random = lane->random * 6364136223846793005ULL + 1442695040888963407ULL;
	return (lane->random >> 24) * range >> 40;
}
