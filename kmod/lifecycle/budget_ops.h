/* SPDX-License-Identifier: GPL-2.0-or-later */
/* How a slot's CPU budget acts on the slot. */
#pragma once

#include "kmod/budget/budget.h"

extern const struct budget_ops slot_budget_ops;
