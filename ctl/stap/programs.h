/* SPDX-License-Identifier: GPL-2.0-or-later */
/* SystemTap's other programs. Each returns an exit status. */
#pragma once

int staprun_main(int argc, char **argv);
int stap_merge_main(int argc, char **argv);
