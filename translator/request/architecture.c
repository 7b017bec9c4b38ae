// SPDX-License-Identifier: GPL-2.0-or-later
#include "translator/request/architecture.h"

#include <string.h>

#if defined(__x86_64__)
#define OWN_ARCHITECTURE "x86_64"
#elif defined(__aarch64__)
#define OWN_ARCHITECTURE "arm64"
#else
#error "tracectl supports x86-64 and arm64"
#endif

const char *architecture_named(const char *name)
{
	if (!strcmp(name, "x86_64") || !strcmp(name, "x86-64") || !strcmp(name, "amd64"))
		return "x86_64";
	return !strcmp(name, "arm64") || !strcmp(name, "aarch64") ? "arm64" : NULL;
}

const char *request_architecture(const struct translate_request *request)
{
	return request->architecture ?: OWN_ARCHITECTURE;
}

enum tc_machine request_machine(const struct translate_request *request)
{
	return strcmp(request_architecture(request), "arm64") ? TC_MACHINE_X86_64 :
								TC_MACHINE_ARM64;
}
