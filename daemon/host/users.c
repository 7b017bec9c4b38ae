// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/host/users.h"

#include <grp.h>
#include <linux/capability.h>
#include <pwd.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <string.h>

#include "base/alloc.h"
#include "base/cleanup.h"
#include "lib/config/value.h"

/* By name, or with NULL by uid. The result lasts until the next call. */
static const struct passwd *find(const char *name, uid_t uid)
{
	AUTO(fclosep) FILE *file = fopen("/etc/passwd", "re");
	const struct passwd *entry;

	while (file && (entry = fgetpwent(file)))
		if (name ? !strcmp(entry->pw_name, name) : entry->pw_uid == uid)
			return entry;
	return NULL;
}

bool user_by_name(const char *name, struct user_ids *ret)
{
	const struct passwd *entry = find(name, 0);

	if (entry)
		*ret = (struct user_ids){ entry->pw_uid, entry->pw_gid };
	return entry;
}

bool group_by_name(const char *name, gid_t *ret)
{
	AUTO(fclosep) FILE *file = fopen("/etc/group", "re");
	const struct group *entry;
	u64 number;

	while (file && (entry = fgetgrent(file))) {
		if (!strcmp(entry->gr_name, name)) {
			*ret = entry->gr_gid;
			return true;
		}
	}
	if (!value_parse_count(name, &number) || number >= (gid_t)-1)
		return false;
	*ret = number;
	return true;
}

char *user_name(uid_t uid)
{
	const struct passwd *entry = find(NULL, uid);

	return entry ? xstrdup(entry->pw_name) : xasprintf("%u", uid);
}

uid_t user_behind_process(pid_t pid, uid_t uid)
{
	AUTO(freep) char *path = xasprintf("/proc/%d/loginuid", pid);
	AUTO(fclosep) FILE *file = fopen(path, "re");
	char text[16];

	if (!file || !fgets(text, sizeof(text), file))
		return uid;

	uid_t login = strtoul(text, NULL, 10);
	return login == (uid_t)-1 ? uid : login;
}

bool process_shares_namespace(pid_t pid, const char *kind)
{
	AUTO(freep) char *path = xasprintf("/proc/%d/ns/%s", pid, kind);
	AUTO(freep) char *own_path = xasprintf("/proc/self/ns/%s", kind);
	struct stat ours, theirs;

	/* A kernel without such namespaces has no such link. */
	if (stat(own_path, &ours) < 0)
		return errno == ENOENT;
	return !stat(path, &theirs) && theirs.st_ino == ours.st_ino;
}

bool process_may_trace(pid_t pid)
{
	struct __user_cap_header_struct header = { _LINUX_CAPABILITY_VERSION_3, pid };
	struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3];

	return pid > 0 && !syscall(SYS_capget, &header, sets) &&
	       sets[CAP_TO_INDEX(CAP_SYS_ADMIN)].effective & CAP_TO_MASK(CAP_SYS_ADMIN) &&
	       process_shares_namespace(pid, "user");
}
