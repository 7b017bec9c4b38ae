// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/host/kill_switch.h"

#include <string.h>

#include "base/cleanup.h"
#include "lib/bus_api.h"
#include "lib/config/value.h"

#define PARAMETER "tracectl.disable"
#define MAX_COMMAND_LINE (1U << 20)

/* The module refuses to arm too, but configured traces should say why. The last mention counts. */
static bool read_command_line(void)
{
	AUTO(closep) int fd = opener_open(&direct_opener, "/proc/cmdline");
	AUTO(buffer_release) struct buffer line = { 0 };
	bool is_disabled = false;

	if (fd >= 0)
		buffer_read_fd(&line, fd, MAX_COMMAND_LINE);
	for (char *rest = line.data, *word; (word = strsep(&rest, " \t\n"));) {
		if (strcmp(strsep(&word, "="), PARAMETER) != 0)
			continue;
		if (!word || !value_parse_boolean(word, &is_disabled))
			is_disabled = true;
	}
	return is_disabled;
}

bool kernel_command_line_disables_us(void)
{
	static bool is_known, is_disabled;

	if (!MOVE_OUT(is_known, true))
		is_disabled = read_command_line();
	return is_disabled;
}

bool emergency_stop_is_in_force(void)
{
	return !access(EMERGENCY_STOP_PATH, F_OK);
}

void emergency_stop_lift(void)
{
	unlink(EMERGENCY_STOP_PATH);
}
