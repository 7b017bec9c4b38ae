/* SPDX-License-Identifier: GPL-2.0-or-later */
#pragma once

int timer_sites_init(void);
void timer_sites_exit(void);
