/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The C functions of the built-ins that need no host. */
#pragma once

#include "runtime/exec/host.h"

#define TC_BUILTIN TC_BUILTIN_PROTOTYPE
#include "runtime/image/core.def"
#undef TC_BUILTIN
