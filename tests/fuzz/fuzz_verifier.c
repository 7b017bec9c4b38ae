// SPDX-License-Identifier: GPL-2.0-or-later
/* Whatever the verifier accepts ends within its budget and touches only its own memory. */
#include "tests/fuzz/support/script.h"

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	run_image(data, size);
	return 0;
}
