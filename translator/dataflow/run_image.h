/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A bundle's image as a host is given it: with what only the sites can tell about its handlers. */
#pragma once

#include "translator/bundle/bundle.h"

/* Appends the image to the empty buffer, with the handlers of timers and files made preemptible. */
void bundle_copy_image_to_run(const struct bundle *bundle, struct buffer *to);
