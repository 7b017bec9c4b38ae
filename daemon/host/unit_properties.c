// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/host/unit_properties.h"

#include "base/cleanup.h"
#include "daemon/host/units.h"

#define INTERFACE(name) "org.freedesktop.systemd1." name
#define PROPERTIES "org.freedesktop.DBus.Properties"

static const struct property {
	const char *name, *type;
	size_t offset;
} properties[] = {
	{ "Id", "s", offsetof(struct unit, id) },
	{ "LoadState", "s", offsetof(struct unit, load_state) },
	{ "ActiveState", "s", offsetof(struct unit, active_state) },
	{ "FragmentPath", "s", offsetof(struct unit, fragment_path) },
	{ "Transient", "b", offsetof(struct unit, is_transient) },
	{ "Names", "as", offsetof(struct unit, names) },
	{ "Wants", "as", offsetof(struct unit, pulled_in) },
	{ "Requires", "as", offsetof(struct unit, pulled_in) },
	{ "BindsTo", "as", offsetof(struct unit, pulled_in) },
	{ "Upholds", "as", offsetof(struct unit, pulled_in) },
	{ "PartOf", "as", offsetof(struct unit, part_of) },
	{ "ConsistsOf", "as", offsetof(struct unit, consists_of) },
	{ "Triggers", "as", offsetof(struct unit, triggers) },
	{ "RequiredBy", "as", offsetof(struct unit, required_by) },
};

/* Returns true for a positive result. */
static bool check(struct systemd *systemd, int result)
{
	if (result < 0 && !systemd->code)
		systemd->code = result;
	return result > 0;
}

void systemd_connect(struct systemd *systemd)
{
	check(systemd, sd_bus_new(&systemd->bus));
	check(systemd, sd_bus_set_address(systemd->bus, SYSTEMD_ADDRESS));
	check(systemd, sd_bus_start(systemd->bus));
}

void systemd_release(struct systemd *systemd)
{
	sd_bus_close_unref(systemd->bus);
	table_release(&systemd->units, NULL);
}

/* NULL after a failure, or if systemd knows no such object or property. */
static sd_bus_message *call(struct systemd *systemd, const char *object, const char *interface,
			    const char *method, const char *types, ...)
{
	AUTO(sd_bus_error_free) sd_bus_error error = SD_BUS_ERROR_NULL;
	sd_bus_message *reply = NULL;
	va_list args;

	if (systemd->code)
		return NULL;
	va_start(args, types);
	int err = sd_bus_call_methodv(systemd->bus, NULL, object, interface, method, &error, &reply,
				      types, args);
	va_end(args);
	if (!sd_bus_error_has_names(&error, SD_BUS_ERROR_UNKNOWN_OBJECT, SD_BUS_ERROR_INVALID_ARGS,
				    SD_BUS_ERROR_UNKNOWN_INTERFACE, SD_BUS_ERROR_UNKNOWN_PROPERTY))
		check(systemd, err);
	return reply;
}

static const char *object_of(struct systemd *systemd, const char *unit)
{
	AUTO(freep) char *path = NULL;

	check(systemd, sd_bus_path_encode(SYSTEMD_OBJECT "/unit", unit, &path));
	return arena_strdup(systemd->arena, path ?: "");
}

static void read_value(struct systemd *systemd, sd_bus_message *reply, char type, void *field)
{
	const char *text;
	int flag;

	if (type == 's' && check(systemd, sd_bus_message_read(reply, "s", &text)))
		*(const char **)field = arena_strdup(systemd->arena, text);
	if (type == 'b' && check(systemd, sd_bus_message_read(reply, "b", &flag)))
		*(bool *)field = flag;
	if (type != 'a' || !check(systemd, sd_bus_message_enter_container(reply, 'a', "s")))
		return;
	while (check(systemd, sd_bus_message_read(reply, "s", &text)))
		VEC_PUSH_IN(systemd->arena, (string_list *)field,
			    arena_strdup(systemd->arena, text));
	check(systemd, sd_bus_message_exit_container(reply));
}

static void read_property(struct systemd *systemd, sd_bus_message *reply, struct unit *unit)
{
	const char *name = "";

	check(systemd, sd_bus_message_read(reply, "s", &name));
	for (size_t i = 0; i < ARRAY_SIZE(properties); i++) {
		const struct property *property = &properties[i];

		if (strcmp(property->name, name) != 0)
			continue;
		check(systemd, sd_bus_message_enter_container(reply, 'v', property->type));
		read_value(systemd, reply, *property->type, (char *)unit + property->offset);
		check(systemd, sd_bus_message_exit_container(reply));
		return;
	}
	check(systemd, sd_bus_message_skip(reply, "v"));
}

const struct unit *systemd_unit(struct systemd *systemd, const char *name)
{
	struct unit *unit = table_get_name(&systemd->units, name);

	if (unit)
		return unit;
	unit = ARENA_NEW(systemd->arena, struct unit);
	*unit = (struct unit){ .id = name,
			       .load_state = "not-found",
			       .active_state = "inactive",
			       .fragment_path = "" };
	table_put_name(&systemd->units, name, unit);

	AUTO(sd_bus_message_unrefp)
	sd_bus_message *reply = call(systemd, object_of(systemd, name), PROPERTIES, "GetAll", "s",
				     INTERFACE("Unit"));
	if (!reply || !check(systemd, sd_bus_message_enter_container(reply, 'a', "{sv}")))
		return unit;
	while (!systemd->code && check(systemd, sd_bus_message_enter_container(reply, 'e', "sv"))) {
		read_property(systemd, reply, unit);
		check(systemd, sd_bus_message_exit_container(reply));
	}
	return unit;
}

/* The reply is ready for the value to be read; or NULL. */
static sd_bus_message *get(struct systemd *systemd, const char *object, const char *interface,
			   const char *name)
{
	sd_bus_message *reply = call(systemd, object, PROPERTIES, "Get", "ss", interface, name);

	if (reply && !check(systemd, sd_bus_message_enter_container(reply, 'v', NULL)))
		return sd_bus_message_unref(reply);
	return reply;
}

char **systemd_unit_path(struct systemd *systemd)
{
	AUTO(sd_bus_message_unrefp)
	sd_bus_message *reply = get(systemd, SYSTEMD_OBJECT, SYSTEMD_MANAGER, "UnitPath");
	string_list folders = { 0 };

	if (reply)
		read_value(systemd, reply, 'a', &folders);
	VEC_PUSH_IN(systemd->arena, &folders, NULL);
	return (char **)folders.items;
}

bool systemd_has_active(struct systemd *systemd, const char *pattern)
{
	AUTO(sd_bus_message_unrefp)
	sd_bus_message *reply =
		call(systemd, SYSTEMD_OBJECT, SYSTEMD_MANAGER, "ListUnitsByPatterns", "asas", 3,
		     "active", "activating", "reloading", 1, pattern);

	return reply && check(systemd, sd_bus_message_enter_container(reply, 'a', NULL)) &&
	       !sd_bus_message_at_end(reply, false);
}

bool service_is_oneshot(struct systemd *systemd, const char *name)
{
	AUTO(sd_bus_message_unrefp)
	sd_bus_message *reply =
		get(systemd, object_of(systemd, name), INTERFACE("Service"), "Type");
	const char *type = "";

	if (reply)
		read_value(systemd, reply, 's', (void *)&type);
	return !strcmp(type, "oneshot");
}

bool service_does_nothing(struct systemd *systemd, const char *name)
{
	AUTO(sd_bus_message_unrefp)
	sd_bus_message *reply =
		get(systemd, object_of(systemd, name), INTERFACE("Service"), "ExecStart");

	if (!reply || !check(systemd, sd_bus_message_enter_container(reply, 'a', NULL)))
		return false;
	while (!systemd->code &&
	       check(systemd, sd_bus_message_enter_container(reply, 'r', "sasbttttuii"))) {
		const char *program = "";

		read_value(systemd, reply, 's', (void *)&program);
		if (strcmp(basename(program), "true") != 0)
			return false;
		check(systemd, sd_bus_message_skip(reply, "asbttttuii"));
		check(systemd, sd_bus_message_exit_container(reply));
	}
	return true;
}

bool socket_accepts(struct systemd *systemd, const char *name)
{
	AUTO(sd_bus_message_unrefp)
	sd_bus_message *reply =
		get(systemd, object_of(systemd, name), INTERFACE("Socket"), "Accept");
	bool accepts = false;

	if (reply)
		read_value(systemd, reply, 'b', &accepts);
	return accepts;
}
