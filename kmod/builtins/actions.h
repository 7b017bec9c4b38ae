/* SPDX-License-Identifier: GPL-2.0-or-later */
#pragma once

void deeds_init(void);
/* May sleep. No handler is running any more. */
void deeds_exit(void);
