// SPDX-License-Identifier: GPL-2.0-or-later
#include "base/transient.h"

#include <errno.h>

static int latest;

bool error_is_transient(int code)
{
	switch (code) {
	case -ENOMEM:
	case -ENOBUFS:
	case -EMFILE:
	case -ENFILE:
	case -EAGAIN:
	case -EINTR:
	case -EIO:
	case -ETIMEDOUT:
	case -ECHILD: /* a worker has died */
		return true;
	default:
		return false;
	}
}

int transient_error_note(int code)
{
	if (error_is_transient(code))
		latest = code;
	return code;
}

int transient_error(void)
{
	return latest;
}

void transient_error_clear(void)
{
	latest = 0;
}
