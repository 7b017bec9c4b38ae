/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Transient errors tell of the host's state and not of the input: ENOMEM, EMFILE, EIO and the like.
 * Much code goes on without what it could not read, such as a debug file. So, as with ferror(3),
 * the process remembers that there was such an error, and what it has made since is not to be kept.
 */
#pragma once

#include <stdbool.h>

/* Both take a negative errno, or any number that is not one. The second returns it. */
bool error_is_transient(int code);
int transient_error_note(int code);

/* The latest that was noted, or 0. */
int transient_error(void);
void transient_error_clear(void);
