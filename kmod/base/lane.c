// SPDX-License-Identifier: GPL-2.0-or-later
#include "kmod/base/lane.h"

DEFINE_PER_CPU(void *, lane_owner);
