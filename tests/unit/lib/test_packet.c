// SPDX-License-Identifier: GPL-2.0-or-later
/* The end of a stream of packets. */
#include <errno.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/packet.h"

#include <cmocka.h>

static bool ends_early;

/* The kernel's race is lost once in thousands of tries, so this loses it on demand. */
ssize_t recvmsg(int fd, struct msghdr *message, int flags)
{
	if (!ends_early)
		return syscall(SYS_recvmsg, fd, message, flags);
	ends_early = false;
	message->msg_controllen = 0;
	return 0;
}

static void the_last_packet_comes_before_the_end(void **state)
{
	int ends[2], sent = 42, received = 0;
	struct packet out = { .header = &sent, .header_size = sizeof(sent), .fd = STDIN_FILENO };
	struct packet in = { .header = &received, .header_size = sizeof(received), .fd = -1 };

	assert_int_equal(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, ends), 0);
	assert_int_equal(packet_send(ends[1], &out, 0), 0);
	close(ends[1]);

	ends_early = true;
	assert_int_equal(packet_receive(ends[0], &in, MSG_DONTWAIT), 0);
	assert_int_equal(received, sent);
	assert_int_equal(close(in.fd), 0);
	assert_int_equal(packet_receive(ends[0], &in, MSG_DONTWAIT), -EPIPE);
	close(ends[0]);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_last_packet_comes_before_the_end),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
