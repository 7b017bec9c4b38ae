/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The architecture that a script is translated for. It need not be the translator's own. */
#pragma once

#include "runtime/tables/unwind.h"
#include "translator/request/request.h"

/*
 * The name that scripts and the kernel's build use, "x86_64" or "arm64", for that name or for
 * uname's or Debian's. NULL if the architecture is not supported.
 */
const char *architecture_named(const char *name);

const char *request_architecture(const struct translate_request *request);
/* The kernel's machine. A program's may be another. */
enum tc_machine request_machine(const struct translate_request *request);
