// SPDX-License-Identifier: GPL-2.0-or-later
#include <stdbool.h>
#include <string.h>

#include "ctl/client/bus.h"

#define FOR_EVER UINT64_MAX

#define NEEDS_ROOT                                                                         \
	"permission denied: only root may trace. Use sudo; without root, there are still " \
	"'tracectl check', 'tracectl probes' and --runtime=user"

static int explain_failure(int err, struct error *error)
{
	if (err == -EACCES || err == -EPERM || geteuid())
		return error_set(error, err, NEEDS_ROOT);
	if (err == -ENOENT || err == -ECONNREFUSED)
		return error_set(error, err,
				 "the daemon is not installed or not enabled: nothing listens on "
				 "%s. Run 'systemctl enable --now "
				 "tracectld.socket'",
				 BUS_SOCKET_PATH);
	return error_set(error, err,
			 "no answer from the daemon: %s. 'journalctl -u tracectld' may say why",
			 strerror(-err));
}

int bus_connect(sd_bus **ret, struct error *error)
{
	AUTO(sd_bus_unrefp) sd_bus *bus = NULL;
	int err = sd_bus_new(&bus);

	if (err >= 0)
		err = sd_bus_set_address(bus, BUS_ADDRESS);
	if (err >= 0)
		err = sd_bus_start(bus);
	if (err < 0)
		return explain_failure(err, error);
	*ret = MOVE(bus);
	return 0;
}

int bus_wait_until_ready(sd_bus *bus, uint64_t patience_usec, struct error *error)
{
	while (sd_bus_is_ready(bus) <= 0) {
		int result = sd_bus_process(bus, NULL) ?: sd_bus_wait(bus, patience_usec);

		if (result <= 0)
			return explain_failure(result ?: -ETIMEDOUT, error);
	}
	return 0;
}

int bus_new_call(sd_bus *bus, const char *method, sd_bus_message **ret, struct error *error)
{
	int err = sd_bus_message_new_method_call(bus, ret, NULL, BUS_OBJECT, BUS_INTERFACE, method);

	return err < 0 ? explain_failure(err, error) : 0;
}

int bus_send_call(sd_bus *bus, sd_bus_message *call, sd_bus_message **ret, struct error *error)
{
	AUTO(sd_bus_error_free) sd_bus_error refusal = SD_BUS_ERROR_NULL;
	int err = sd_bus_call(bus, call, FOR_EVER, &refusal, ret);

	if (err >= 0)
		return 0;
	if (sd_bus_error_has_name(&refusal, BUS_ERROR_NO_SUCH_TRACE))
		err = -ESRCH;
	if (sd_bus_is_ready(bus) > 0 && refusal.message &&
	    !sd_bus_error_has_name(&refusal, SD_BUS_ERROR_DISCONNECTED))
		return error_set(error, err, "%s", refusal.message);
	return explain_failure(err, error);
}

static int read_value(sd_bus_message *message, json_object **ret);

static int read_member(sd_bus_message *message, json_object *object)
{
	json_object *value = NULL;
	const char *name;
	int err = sd_bus_message_enter_container(message, SD_BUS_TYPE_DICT_ENTRY, "sv");

	if (err >= 0)
		err = sd_bus_message_read(message, "s", &name);
	if (err >= 0)
		err = read_value(message, &value);
	if (err < 0)
		return err;
	json_object_object_add(object, name, value);
	return sd_bus_message_exit_container(message);
}

static int read_items(sd_bus_message *message, bool is_dictionary, json_object **ret)
{
	AUTO(json_object_putp)
	json_object *items = is_dictionary ? json_object_new_object() : json_object_new_array();
	int err;

	while (!(err = sd_bus_message_at_end(message, false))) {
		json_object *item = NULL;

		err = is_dictionary ? read_member(message, items) : read_value(message, &item);
		if (err < 0)
			return err;
		if (!is_dictionary)
			json_object_array_add(items, item);
	}
	if (err >= 0)
		*ret = MOVE(items);
	return err;
}

static int read_basic(sd_bus_message *message, char type, json_object **ret)
{
	union {
		const char *text;
		uint64_t number;
		int flag;
	} value;
	int err;

	/* A newer daemon may know more types; they read as null. */
	if (!strchr("stb", type))
		return sd_bus_message_skip(message, NULL);
	err = sd_bus_message_read_basic(message, type, &value);
	if (err < 0)
		return err;

	if (type == SD_BUS_TYPE_STRING)
		*ret = json_object_new_string(value.text);
	else if (type == SD_BUS_TYPE_UINT64)
		*ret = json_object_new_uint64(value.number);
	else
		*ret = json_object_new_boolean(value.flag);
	return 0;
}

static int read_value(sd_bus_message *message, json_object **ret)
{
	AUTO(json_object_putp) json_object *value = NULL;
	const char *contents;
	char type;
	int err = sd_bus_message_peek_type(message, &type, &contents);

	if (err <= 0)
		return err ?: -EBADMSG;
	if (type != SD_BUS_TYPE_ARRAY && type != SD_BUS_TYPE_VARIANT)
		return read_basic(message, type, ret);

	err = sd_bus_message_enter_container(message, type, contents);
	if (err >= 0)
		err = type == SD_BUS_TYPE_VARIANT ? read_value(message, &value) :
						    read_items(message, *contents == '{', &value);
	if (err >= 0)
		err = sd_bus_message_exit_container(message);
	if (err >= 0)
		*ret = MOVE(value);
	return err;
}

int bus_call(sd_bus *bus, const char *method, json_object **ret, struct error *error,
	     const char *types, ...)
{
	AUTO(sd_bus_message_unrefp) sd_bus_message *call = NULL, *reply = NULL;
	int err = bus_new_call(bus, method, &call, error);
	va_list args;

	if (err)
		return err;
	va_start(args, types);
	err = sd_bus_message_appendv(call, types, args);
	va_end(args);
	if (err < 0)
		return error_set(error, err, "cannot send that name: it is not valid UTF-8");

	err = bus_send_call(bus, call, &reply, error);
	if (err || !ret)
		return err;
	err = read_value(reply, ret);
	return err < 0 ? error_set(error, err, "the daemon's reply to %s is malformed", method) : 0;
}

const char *member_text(json_object *object, const char *name)
{
	return json_object_get_string(json_object_object_get(object, name)) ?: "";
}

unsigned long long member_number(json_object *object, const char *name)
{
	return json_object_get_uint64(json_object_object_get(object, name));
}
