/* SPDX-License-Identifier: GPL-2.0-or-later */
#pragma once

int actions_init(void);
/* May sleep. No handler is running any more. */
void actions_exit(void);
