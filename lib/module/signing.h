/* SPDX-License-Identifier: GPL-2.0-or-later */
#pragma once

#include <stdbool.h>

/* Whether the running kernel takes only modules that are signed with a key which it trusts. */
bool module_must_be_signed(void);
