// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/trace/trace_set.h"

#include "daemon/trace/trace.h"

#define EVENTS_PER_READ 256
/* Objects may be mapped as fast as their events are read. */
#define MAX_READS 64

struct trace *trace_set_find(const struct trace_set *set, const char *name)
{
	struct trace *trace;

	TAILQ_FOREACH(trace, &set->traces, link)
		if (!trace->is_hidden && !strcmp(trace->name, name))
			break;
	return trace;
}

u32 trace_set_count(const struct trace_set *set)
{
	const struct trace *trace;
	u32 count = 0;

	TAILQ_FOREACH(trace, &set->traces, link)
		count += !trace->is_hidden;
	return count;
}

void trace_set_listen(struct trace_set *set, struct trace_listener *listener,
		      const struct trace_listener_ops *ops, void *arg)
{
	*listener = (struct trace_listener){ .ops = ops, .arg = arg };
	LIST_INSERT_HEAD(&set->listeners, listener, link);
}

void trace_set_unlisten(struct trace_listener *listener)
{
	if (MOVE(listener->ops))
		LIST_REMOVE(listener, link);
}

static void on_object_changed(void *arg, const struct mapped_object *mapped)
{
	struct trace_set *set = arg;
	struct trace *trace;

	TRACE_SET_NOTIFY(set, object_changed, mapped);
	TAILQ_FOREACH(trace, &set->traces, link)
		if (MOVE_OUT(trace->waits_for_tables, false))
			trace_wake(trace);
}

static void handle_event(struct trace_set *set, const struct tc_event *event)
{
	struct trace *trace;

	if (event->type == TC_EVENT_MAPPED_OBJECT) {
		mapped_objects_update(&set->mapped_objects, event->id);
	} else if (event->type == TC_EVENT_MAPPED_OBJECT_GONE) {
		mapped_objects_note_gone(&set->mapped_objects, event->id);
	} else {
		TAILQ_FOREACH(trace, &set->traces, link) {
			if (!trace->has_slot || trace->slot.id != event->id)
				continue;
			trace->slot_is_stale |= event->type == TC_EVENT_SLOT;
			trace_wake(trace);
		}
	}
}

/* Returns true if there may be more. */
static bool read_some_events(struct trace_set *set)
{
	struct tc_event events[EVENTS_PER_READ];
	ssize_t size = read(sd_event_source_get_io_fd(set->module_events), events, sizeof(events));

	for (ssize_t i = 0; i < size / (ssize_t)sizeof(*events); i++)
		handle_event(set, &events[i]);
	return size > 0;
}

void trace_set_read_events(struct trace_set *set)
{
	for (int reads = 0; reads < MAX_READS && read_some_events(set); reads++)
		;
}

static int on_events(sd_event_source *source, int fd, uint32_t events, void *set)
{
	read_some_events(set);
	return 0;
}

int trace_set_new(struct module *module, struct workers *workers, const struct folders *folders,
		  struct trace_set **ret, struct error *error)
{
	struct tc_info info;
	int err = module_info(module, &info);

	if (err)
		return error_set(error, err, "%s", module_reason(module));

	int fd = module_open_device(TC_IOC_WATCH, 0);
	if (fd < 0)
		return error_set(error, fd, "cannot watch /dev/" TC_DEVICE_NAME ": %s",
				 strerror(-fd));

	struct trace_set *set = *ret = NEW(struct trace_set);
	*set = (struct trace_set){
		.event = workers->event,
		.module = module,
		.workers = workers,
		.folders = folders,
		.info = info,
		.mapped_objects = { .module = module,
				    .workers = workers,
				    .folders = folders,
				    .anchor_address = info.anchor_address,
				    .changed = on_object_changed,
				    .arg = set },
	};
	TAILQ_INIT(&set->traces);
	must_succeed(sd_event_add_io(set->event, &set->module_events, fd, EPOLLIN, on_events, set));
	must_succeed(sd_event_source_set_io_fd_own(set->module_events, true));
	mapped_objects_init(&set->mapped_objects);
	mapped_objects_restore(&set->mapped_objects, info.slots);
	return 0;
}

void trace_set_free(struct trace_set *set)
{
	if (!set)
		return;
	mapped_objects_release(&set->mapped_objects);
	sd_event_source_disable_unref(set->module_events);
	free(set);
}
