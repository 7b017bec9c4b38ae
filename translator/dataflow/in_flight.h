/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Tells the host, by flags in the image, what runtime/globals/in_flight.h needs to know. */
#pragma once

#include "runtime/image/image.h"
#include "translator/bundle/bundle.h"

/* The copy is one of the bundle's image, and is written to. */
void bundle_mark_in_flight(const struct bundle *bundle, const struct tc_image *copy);
