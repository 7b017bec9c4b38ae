/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Hears from systemd when units may have changed. Nothing here asks it, or waits for it. */
#pragma once

#include <systemd/sd-event.h>

struct unit_events;

/*
 * changed() is given a unit that is being started or stopped, or NULL if any may be different:
 * after a reload, or a time without a connection. It must not free the listener.
 */
struct unit_events *unit_events_new(sd_event *event, void (*changed)(void *arg, const char *unit),
				    void *arg);
/* Accepts NULL. */
void unit_events_free(struct unit_events *self);
