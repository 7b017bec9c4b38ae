/* SPDX-License-Identifier: GPL-2.0-or-later */
#pragma once

/* May sleep. No handler is running any more. */
void deeds_exit(void);
