// SPDX-License-Identifier: GPL-2.0-or-later
/* Replies that are sent later than their call came, when the client may have gone. */
#include <sys/socket.h>

#include "daemon/bus/reply.h"
#include "tests/unit/support/common.h"

static void a_reply_to_a_closed_connection_is_an_error_and_no_crash(void **state)
{
	AUTO(sd_bus_unrefp) sd_bus *bus = NULL;
	AUTO(sd_bus_message_unrefp) sd_bus_message *call = NULL;
	int ends[2];

	assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends), 0);
	assert_true(sd_bus_new(&bus) >= 0 && sd_bus_set_fd(bus, ends[0], ends[0]) >= 0 &&
		    sd_bus_start(bus) >= 0);
	assert_true(sd_bus_message_new_method_call(bus, &call, NULL, "/", "a.b", "C") >= 0 &&
		    sd_bus_message_seal(call, 1, 0) >= 0);
	sd_bus_close(bus);
	close(ends[1]);

	struct reply reply = reply_begin(call, "a{sv}");
	reply_open_dictionary(&reply);
	reply_text(&reply, "Path", "/bin/sh");
	reply_close_dictionary(&reply);
	assert_int_equal(reply_send(&reply), -ENOTCONN);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_reply_to_a_closed_connection_is_an_error_and_no_crash),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
