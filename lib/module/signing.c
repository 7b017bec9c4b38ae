// SPDX-License-Identifier: GPL-2.0-or-later
#include "lib/module/signing.h"

#include <fcntl.h>
#include <string.h>

#include "base/buffer.h"
#include "base/cleanup.h"

#define MAX_SETTING_SIZE 256

static bool setting_has(const char *path, const char *word)
{
	AUTO(closep) int fd = open(path, O_RDONLY | O_CLOEXEC);
	AUTO(buffer_release) struct buffer text = { 0 };

	return fd >= 0 && !buffer_read_fd(&text, fd, MAX_SETTING_SIZE) &&
	       strstr(buffer_text(&text), word);
}

/* Secure Boot sets sig_enforce only with CONFIG_IMA_ARCH_POLICY, which Ubuntu 22.04 lacks. */
bool module_must_be_signed(void)
{
	const char *lockdown = "/sys/kernel/security/lockdown";

	return setting_has("/sys/module/module/parameters/sig_enforce", "Y") ||
	       setting_has(lockdown, "[integrity]") || setting_has(lockdown, "[confidentiality]");
}
