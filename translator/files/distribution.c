// SPDX-License-Identifier: GPL-2.0-or-later
#include "translator/files/distribution.h"

#include <fnmatch.h>
#include <stdio.h>

#include "base/buffer.h"
#include "base/files.h"
#include "runtime/platform.h"

#define MAX_OS_RELEASE_SIZE (64U << 10)

static enum distribution first_known(char *ids)
{
	static const struct {
		const char *id;
		enum distribution distribution;
	} known[] = {
		{ "debian", DISTRIBUTION_DEBIAN },  { "ubuntu", DISTRIBUTION_UBUNTU },
		{ "rhel", DISTRIBUTION_RED_HAT },   { "centos", DISTRIBUTION_RED_HAT },
		{ "fedora", DISTRIBUTION_RED_HAT },
	};

	for (const char *id; (id = strsep(&ids, " \t\"'"));)
		for (size_t i = 0; i < ARRAY_SIZE(known); i++)
			if (!strcmp(id, known[i].id))
				return known[i].distribution;
	return DISTRIBUTION_OTHER;
}

enum distribution distribution_of(const struct opener *opener)
{
	AUTO(closep) int fd = opener_open(opener, "/etc/os-release");
	AUTO(buffer_release) struct buffer text = {};
	char *id = NULL, *like = NULL;

	if (fd < 0)
		fd = opener_open(opener, "/usr/lib/os-release");
	if (fd < 0 || buffer_read_fd(&text, fd, MAX_OS_RELEASE_SIZE))
		return DISTRIBUTION_OTHER;

	for (char *rest = text.data, *line; (line = next_line(&rest));) {
		const char *name = strsep(&line, "=");

		if (!strcmp(name, "ID"))
			id = line;
		else if (!strcmp(name, "ID_LIKE"))
			like = line;
	}
	return first_known(id) ?: first_known(like);
}

PRINTF_LIKE(1, 2) static struct package package_named(const char *format, ...)
{
	struct package package;
	va_list args;

	va_start(args, format);
	vsnprintf(package.text, sizeof(package.text), format, args);
	va_end(args);
	return package;
}

/* The release 5.14.0-570.el9.aarch64+rt_64k is of the package kernel-rt-64k. */
static struct package red_hat_package(const char *part, const char *release)
{
	const char *plus = strchrnul(release, '+');
	AUTO(freep)
	char *variant = xstrdup(*plus				   ? plus + 1 :
				!fnmatch("*.rt[0-9]*", release, 0) ? "rt" :
				strstr(release, "uek.")		   ? "uek" :
								     "");

	for (char *at = variant; (at = strchr(at, '_'));)
		*at = '-';
	return package_named("kernel-%s%s%s-%.*s", variant, *variant ? "-" : "", part,
			     (int)(plus - release), release);
}

struct package package_of_headers(enum distribution distribution, const char *release)
{
	switch (distribution) {
	case DISTRIBUTION_DEBIAN:
	case DISTRIBUTION_UBUNTU:
		return package_named("linux-headers-%s", release);
	case DISTRIBUTION_RED_HAT:
		return red_hat_package("devel", release);
	default:
		return package_named("the headers of kernel %s", release);
	}
}

struct package package_of_debug_info(enum distribution distribution, const char *release)
{
	switch (distribution) {
	case DISTRIBUTION_DEBIAN:
		return package_named("linux-image-%s-dbg", release);
	case DISTRIBUTION_UBUNTU:
		return package_named("linux-image-%s-dbgsym from the archive of debug symbols",
				     release);
	case DISTRIBUTION_RED_HAT:
		return package_named("%s from the debuginfo repository",
				     red_hat_package("debuginfo", release).text);
	default:
		return package_named("the kernel's debug package");
	}
}

const char *package_of_debuginfod(enum distribution distribution)
{
	switch (distribution) {
	case DISTRIBUTION_DEBIAN:
	case DISTRIBUTION_UBUNTU:
		return "libdebuginfod1";
	case DISTRIBUTION_RED_HAT:
		return "elfutils-debuginfod-client";
	default:
		return "elfutils' debuginfod client library";
	}
}
