// SPDX-License-Identifier: GPL-2.0-or-later
/* Any text is refused with a reason, or becomes bytecode that the verifier accepts and that runs.
 */
#include "tests/fuzz/support/script.h"

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	struct bundle *bundle = translate_script(data, size);

	if (bundle) {
		require_verified(bundle);
		run_image(bundle->image, bundle->image_size);
		bundle_free(bundle);
	}
	return 0;
}
