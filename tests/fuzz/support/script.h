/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Translating and running, with the properties that hold whatever the input. */
#pragma once

#include "tests/fuzz/support/fuzz.h"
#include "translator/translate.h"

/* Each gives NULL for a script that is refused, and requires that a reason was given. */

/* For --runtime=user, with the real tapset if it starts with '#'. */
struct bundle *translate_script(const void *script, size_t size);
/* With the small tapset. The only file that there is, /program, has these contents. */
struct bundle *translate_for_program(const char *script, const struct buffer *program);

/* Requires that the verifier accepts the translator's work. */
void require_verified(const struct bundle *bundle);

/*
 * Loads an image under small limits, runs each handler on both kinds of lane, and formats the
 * output. Requires that no lock stays held. A handler that outruns its budget shows as a time-out.
 */
void run_image(const void *image, size_t size);
