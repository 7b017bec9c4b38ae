// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/host/unit_events.h"

#include <systemd/sd-bus.h>

#include "daemon/host/units.h"
#include "daemon/loop/timer.h"

struct unit_events {
	sd_event *event;
	sd_bus *bus;
	struct timer reconnection;
	u32 failures; /* in a row */
	void (*changed)(void *arg, const char *unit);
	void *arg;
};

static void reconnect_later(struct unit_events *self)
{
	timer_fire_by(&self->reconnection,
		      now_ns() + backoff_ns(++self->failures, NSEC_PER_SEC / 2, 60 * NSEC_PER_SEC));
}

/* A direct connection gets all signals. UnitNew is of no use: asking about a unit sends it too. */
static int on_message(sd_bus_message *message, void *arg, sd_bus_error *error)
{
	struct unit_events *self = arg;
	const char *unit;
	int is_reloading;

	if (sd_bus_message_is_signal(message, "org.freedesktop.DBus.Local", "Disconnected") > 0) {
		reconnect_later(self);
		return 0;
	}
	self->failures = 0;
	if (sd_bus_message_is_signal(message, SYSTEMD_MANAGER, "JobNew") > 0 &&
	    sd_bus_message_read(message, "uos", NULL, NULL, &unit) > 0)
		self->changed(self->arg, unit);
	else if (sd_bus_message_is_signal(message, SYSTEMD_MANAGER, "Reloading") > 0 &&
		 sd_bus_message_read(message, "b", &is_reloading) > 0 && !is_reloading)
		self->changed(self->arg, NULL);
	return 0;
}

static bool connect_to_systemd(struct unit_events *self)
{
	self->bus = sd_bus_close_unref(self->bus);
	must_succeed(sd_bus_new(&self->bus));
	must_succeed(sd_bus_set_address(self->bus, SYSTEMD_ADDRESS));
	must_succeed(sd_bus_add_filter(self->bus, NULL, on_message, self));
	if (sd_bus_start(self->bus) >= 0 && sd_bus_attach_event(self->bus, self->event, 0) >= 0)
		return true;
	reconnect_later(self);
	return false;
}

static void reconnect(void *arg)
{
	struct unit_events *self = arg;

	if (connect_to_systemd(self))
		self->changed(self->arg, NULL);
}

struct unit_events *unit_events_new(sd_event *event, void (*changed)(void *arg, const char *unit),
				    void *arg)
{
	struct unit_events *self = NEW(struct unit_events);

	*self = (struct unit_events){ .event = event, .changed = changed, .arg = arg };
	timer_init(&self->reconnection, event, reconnect, self);
	connect_to_systemd(self);
	return self;
}

void unit_events_free(struct unit_events *self)
{
	if (!self)
		return;
	sd_bus_close_unref(self->bus);
	timer_release(&self->reconnection);
	free(self);
}
