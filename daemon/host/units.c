// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/host/units.h"

#include <linux/magic.h>
#include <sys/statfs.h>

#include "base/files.h"
#include "base/nearest.h"
#include "daemon/host/unit_files.h"
#include "daemon/host/unit_properties.h"

/* systemd answers only for instances. What holds for one that nobody has set up holds for all. */
#define ANY_INSTANCE "tracectl-any-instance"
#define MAX_EVENTS_FILE 4096

struct search {
	struct systemd systemd;
	struct arena *arena;
	struct scope_members *members;
	string_list queue;
	struct table queued;
	unit_file_list possible_parts;
	bool has_possible_parts;
};

void wire_scope_members(struct wire *wire, struct scope_members *members)
{
	WIRE_VEC(wire, &members->names, wire_text);
	wire_optional_text(wire, &members->why_missing);
	wire_bool(wire, &members->is_transient);
	wire_bool(wire, &members->is_group);
	wire_bool(wire, &members->has_process);
}

/* In the hybrid layout systemd keeps the same groups in both hierarchies. */
static int find_hierarchy(const char **ret, struct error *error)
{
	static const char *const mount_points[] = { "/sys/fs/cgroup", "/sys/fs/cgroup/unified" };
	struct statfs status;

	for (size_t i = 0; i < ARRAY_SIZE(mount_points); i++) {
		*ret = mount_points[i];
		if (!statfs(*ret, &status) && status.f_type == CGROUP2_SUPER_MAGIC)
			return 0;
	}
	return error_set(error, -EOPNOTSUPP,
			 "this host has only cgroup v1, where a module cannot tell a task's group; "
			 "boot with systemd.unified_cgroup_hierarchy=1, or in the hybrid layout");
}

int control_group_members(const char *path, struct arena *arena, struct scope_members *ret,
			  struct error *error)
{
	AUTO(buffer_release) struct buffer events = { 0 };
	const char *hierarchy;
	int err = find_hierarchy(&hierarchy, error);

	if (err)
		return err;
	*ret = (struct scope_members){ .is_transient = true };
	VEC_PUSH_IN(arena, &ret->names, path);
	if (access(arena_printf(arena, "%s%s/.", hierarchy, path), F_OK) && errno != EACCES) {
		ret->why_missing =
			arena_printf(arena, "there is no control group %s%s", hierarchy, path);
		return 0;
	}

	/* The root has no such file. */
	AUTO(closep)
	int fd = opener_open(&direct_opener,
			     arena_printf(arena, "%s%s/cgroup.events", hierarchy, path));
	ret->has_process = fd < 0 || buffer_read_fd(&events, fd, MAX_EVENTS_FILE) ||
			   strstr(buffer_text(&events), "populated 1");
	return 0;
}

static const char *suffix_of(const char *name)
{
	return strrchr(name, '.') ?: "";
}

static bool is_template(const char *name)
{
	const char *at = strchr(name, '@');

	return at && at + 1 == suffix_of(name);
}

/* "" unless it is an instance. */
static const char *instance_of(struct arena *arena, const char *name)
{
	const char *at = strchr(name, '@');

	return at && at < suffix_of(name) ? arena_strndup(arena, at + 1, suffix_of(name) - at - 1) :
					    "";
}

static const char *with_instance(struct arena *arena, const char *name, const char *instance)
{
	return arena_printf(arena, "%.*s@%s%s", (int)strcspn(name, "@"), name, instance,
			    suffix_of(name));
}

bool unit_is_named(const char *unit, const char *name)
{
	if (!is_template(name))
		return !strcmp(unit, name);
	return !strncmp(unit, name, suffix_of(name) - name) &&
	       !strcmp(suffix_of(unit), suffix_of(name));
}

static const struct unit *ask(struct search *search, const char *name)
{
	return systemd_unit(&search->systemd,
			    is_template(name) ? with_instance(search->arena, name, ANY_INSTANCE) :
						name);
}

static const char *as_template_if_any(struct arena *arena, const char *name)
{
	return strcmp(instance_of(arena, name), ANY_INSTANCE) ? name :
								with_instance(arena, name, "");
}

static bool is_active(const struct unit *unit)
{
	return strcmp(unit->active_state, "inactive") != 0 &&
	       strcmp(unit->active_state, "failed") != 0;
}

static bool has_active_instance(struct search *search, const char *name)
{
	return is_template(name) &&
	       systemd_has_active(&search->systemd, with_instance(search->arena, name, "*"));
}

static void enqueue(struct search *search, const char *name)
{
	name = as_template_if_any(search->arena, name);
	if (!has_suffix(name, ".device") && !table_put_name(&search->queued, name, search))
		VEC_PUSH_IN(search->arena, &search->queue, name);
}

static unit_file_list find_files(struct search *search, const char *key)
{
	return unit_files_find(systemd_unit_path(&search->systemd), key, search->arena);
}

/* Only systemd can tell what a specifier stands for. */
static bool may_name(struct search *search, const struct unit_file *file, const struct unit *unit)
{
	VEC_FOR_EACH(name, &unit->names)
		if (strstr(file->value, arena_strndup(search->arena, *name, strcspn(*name, "@"))))
			return true;
	return strchr(file->value, '%');
}

static bool is_part_of(const struct unit *part, const struct unit *whole)
{
	VEC_FOR_EACH(name, &part->part_of)
		if (!strcmp(*name, whole->id))
			return true;
	return false;
}

/* Also the parts that are not loaded yet, so that they are traced from their first event. */
static void enqueue_parts(struct search *search, const struct unit *whole)
{
	const char *instance = instance_of(search->arena, whole->id);

	if (!MOVE_OUT(search->has_possible_parts, true))
		search->possible_parts = find_files(search, "PartOf");
	VEC_FOR_EACH(file, &search->possible_parts) {
		if (!may_name(search, file, whole))
			continue;

		const struct unit *part = ask(search, file->unit);
		if (!is_part_of(part, whole) && *instance && is_template(file->unit))
			part = ask(search, with_instance(search->arena, file->unit, instance));
		if (is_part_of(part, whole))
			enqueue(search, part->id);
	}
	VEC_FOR_EACH(name, &whole->consists_of)
		enqueue(search, *name);
	search->members->is_group = true;
}

/*
 * A service that keeps running stands for itself. One that pulls in others mostly just needs them,
 * as it does sysinit.target and its slice.
 */
static void enqueue_for_service(struct search *search, const struct unit *unit)
{
	enqueue_parts(search, unit);
	if (!service_does_nothing(&search->systemd, unit->id))
		return;
	VEC_FOR_EACH(name, &unit->pulled_in)
		if (has_suffix(*name, ".service"))
			enqueue(search, *name);
}

/* slices.target, which many targets lead to, would bring in every process. */
static void enqueue_for_target(struct search *search, const struct unit *unit, bool is_named)
{
	enqueue_parts(search, unit);
	VEC_FOR_EACH(name, &unit->pulled_in)
		if (is_named || !has_suffix(*name, ".slice"))
			enqueue(search, *name);
}

static const char *template_of_socket(struct arena *arena, const char *name)
{
	const char *end = strchr(name, '@') ?: suffix_of(name);

	return arena_printf(arena, "%.*s@.service", (int)(end - name), name);
}

static void add_member(struct search *search, const char *name)
{
	VEC_FOR_EACH(known, &search->members->names)
		if (unit_is_named(name, *known))
			return;
	VEC_PUSH_IN(search->arena, &search->members->names, strcmp(name, "-.slice") ? name : "/");
}

static void visit(struct search *search, const char *given, bool is_named)
{
	const struct unit *unit = ask(search, given);
	const char *name = as_template_if_any(search->arena, unit->id);
	bool is_oneshot =
		has_suffix(name, ".service") && service_is_oneshot(&search->systemd, unit->id);

	VEC_FOR_EACH(triggered, &unit->triggers)
		enqueue(search, *triggered);
	if (has_suffix(name, ".target"))
		return enqueue_for_target(search, unit, is_named);
	if (has_suffix(name, ".timer") || has_suffix(name, ".path") ||
	    has_suffix(name, ".automount"))
		return;

	add_member(search, name);
	if (is_oneshot)
		enqueue_for_service(search, unit);
	if (has_suffix(name, ".socket") && socket_accepts(&search->systemd, unit->id))
		enqueue(search, template_of_socket(search->arena, name));
	if (!search->members->has_process && !has_suffix(name, ".socket"))
		search->members->has_process =
			has_active_instance(search, name) ||
			(is_active(unit) &&
			 (!is_oneshot || strcmp(unit->active_state, "active") != 0));
}

/* systemd makes up a slice for any name. */
static bool slice_is_in_use(struct search *search, const struct unit *slice)
{
	if (*slice->fragment_path || slice->required_by.count)
		return true;

	unit_file_list files = find_files(search, "Slice");
	VEC_FOR_EACH(file, &files)
		if (!strcmp(file->value + strspn(file->value, " \t"), slice->id))
			return true;
	return false;
}

static const char *describe_missing(struct search *search, const char *name)
{
	const struct unit *unit = ask(search, name);
	struct nearest nearest = { .wanted = name };

	if (is_active(unit))
		return NULL;
	if (!strcmp(unit->load_state, "masked"))
		return arena_printf(search->arena, "the unit %s is masked", name);
	if (has_suffix(name, ".slice") ? slice_is_in_use(search, unit) :
					 strcmp(unit->load_state, "not-found") != 0)
		return NULL;
	if (has_active_instance(search, name)) {
		search->members->is_transient = true;
		return NULL;
	}

	unit_file_list files = find_files(search, NULL);
	VEC_FOR_EACH(file, &files)
		if (strcmp(file->unit, name) != 0)
			nearest_offer(&nearest, file->unit);
	return arena_printf(search->arena, "systemd knows no unit %s%s%s%s", name,
			    nearest.best ? "; did you mean " : "", nearest.best ?: "",
			    nearest.best ? "?" : "");
}

static void search_release(struct search *search)
{
	systemd_release(&search->systemd);
	table_release(&search->queued, NULL);
}

int unit_members(const char *name, struct arena *arena, struct scope_members *ret,
		 struct error *error)
{
	AUTO(search_release)
	struct search search = { .systemd.arena = arena, .arena = arena, .members = ret };
	const char *hierarchy;
	int err = find_hierarchy(&hierarchy, error);

	if (err)
		return err;
	systemd_connect(&search.systemd);
	*ret = (struct scope_members){ .is_transient = ask(&search, name)->is_transient };
	ret->why_missing = describe_missing(&search, name);
	enqueue(&search, name);
	for (size_t i = 0; i < search.queue.count; i++)
		visit(&search, search.queue.items[i], !i);
	if (search.systemd.code)
		return error_set(error, search.systemd.code, "systemd does not answer: %s",
				 strerror(-search.systemd.code));

	/* A target's name is no control group's, so this matches nothing. */
	if (!ret->names.count) {
		VEC_PUSH_IN(arena, &ret->names, name);
		ret->why_missing =
			ret->why_missing ?:
				arena_printf(arena, "%s groups no unit with processes", name);
	}
	return 0;
}
