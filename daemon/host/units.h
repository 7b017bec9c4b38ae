/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What Unit= and ControlGroup= mean on this host. systemd may hang, so this is for workers. */
#pragma once

#include "base/wire.h"
#include "translator/translate.h"

/* It needs no broker, which may not be running yet. Only root may connect. */
#define SYSTEMD_ADDRESS "unix:path=/run/systemd/private"
#define SYSTEMD_OBJECT "/org/freedesktop/systemd1"
#define SYSTEMD_MANAGER "org.freedesktop.systemd1.Manager"

struct scope_members {
	string_list names;	 /* as TC_ATTR_SCOPE takes them; there is at least one */
	const char *why_missing; /* why the name matches nothing yet; or NULL */
	bool is_transient;	 /* it exists only while it runs */
	bool is_group;		 /* other units can join it */
	bool has_process;
};

void wire_scope_members(struct wire *wire, struct scope_members *members);

/* Both fail where there is no unified hierarchy. */
int unit_members(const char *name, struct arena *arena, struct scope_members *ret,
		 struct error *error);
int control_group_members(const char *path, struct arena *arena, struct scope_members *ret,
			  struct error *error);

/* Whether that is the unit's name, or its template's. */
bool unit_is_named(const char *unit, const char *name);
