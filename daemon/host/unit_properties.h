/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Asks systemd about units, and waits for its answers. For workers. */
#pragma once

#include <systemd/sd-bus.h>

#include "base/table.h"
#include "translator/translate.h"

struct unit {
	const char *id; /* the name that its aliases lead to */
	const char *load_state, *active_state, *fragment_path;
	bool is_transient;
	string_list names;
	string_list pulled_in; /* Wants=, Requires=, BindsTo= and Upholds= */
	string_list part_of, consists_of, triggers, required_by;
};

/* Zeroed but for the arena. After a failure all answers are empty, and `code` keeps the cause. */
struct systemd {
	struct arena *arena;
	sd_bus *bus;
	struct table units;
	int code;
};

void systemd_connect(struct systemd *systemd);
void systemd_release(struct systemd *systemd);

/* Has it loaded if need be. A name that no unit can have gives one that was not found. */
const struct unit *systemd_unit(struct systemd *systemd, const char *name);
/* The folders of unit files, up to a NULL. */
char **systemd_unit_path(struct systemd *systemd);
/* Whether a unit that matches the glob is active. */
bool systemd_has_active(struct systemd *systemd, const char *pattern);

bool service_is_oneshot(struct systemd *systemd, const char *name);
/* It starts no program but true(1). */
bool service_does_nothing(struct systemd *systemd, const char *name);
/* It starts an instance for each connection. */
bool socket_accepts(struct systemd *systemd, const char *name);
