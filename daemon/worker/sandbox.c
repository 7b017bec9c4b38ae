// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/worker/sandbox.h"

#include <fcntl.h>
#include <grp.h>
#include <linux/capability.h>
#include <seccomp.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include "base/cleanup.h"
#include "base/recent_uapi.h"

#define MAX_FILE_SIZE (1ULL << 30)

/*
 * On top of the unit's own filter. Workers share uids, so these are the calls by which one could
 * reach another, or the outside.
 */
static const int refused_calls[] = {
	SYS_execve,
	SYS_execveat,
	SYS_kill,
	SYS_tkill,
	SYS_tgkill,
	SYS_rt_sigqueueinfo,
	SYS_rt_tgsigqueueinfo,
	SYS_pidfd_open,
	SYS_pidfd_send_signal,
	SYS_ptrace,
	SYS_process_vm_readv,
	SYS_process_vm_writev,
	SYS_prlimit64,
	SYS_io_uring_setup,
	SYS_add_key,
	SYS_keyctl,
};

static const int socket_calls[] = { SYS_socket, SYS_connect };

static const int thread_calls[] = {
	SYS_clone,
	SYS_clone3,
#ifdef SYS_fork
	SYS_fork,
	SYS_vfork,
#endif
};

static int refuse_calls(scmp_filter_ctx filter, const int *calls, size_t count)
{
	int err = 0;

	for (size_t i = 0; i < count && !err; i++)
		err = seccomp_rule_add(filter, SCMP_ACT_ERRNO(EPERM), calls[i], 0);
	return err;
}

/* Also sets no_new_privs. Returns -1 with errno set. */
static int filter_calls(const struct privileges *kept)
{
	/* The first level loads the filter by prctl(2). The unit does not allow seccomp(2). */
	int err = seccomp_api_set(1);
	scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ALLOW);

	if (!err)
		err = filter ? refuse_calls(filter, refused_calls, ARRAY_SIZE(refused_calls)) :
			       -ENOMEM;
	if (!err && !kept->has_sockets)
		err = refuse_calls(filter, socket_calls, ARRAY_SIZE(socket_calls));
	if (!err && !kept->has_threads)
		err = refuse_calls(filter, thread_calls, ARRAY_SIZE(thread_calls));
	if (!err)
		err = seccomp_attr_set(filter, SCMP_FLTATR_API_SYSRAWRC, 1) ?: seccomp_load(filter);
	seccomp_release(filter);
	errno = -err;
	return err ? -1 : 0;
}

static int lower_limit(int resource, rlim_t value)
{
	struct rlimit limit;

	if (getrlimit(resource, &limit) < 0)
		return -1;
	limit.rlim_cur = limit.rlim_max = min_t(rlim_t, value, limit.rlim_max);
	return setrlimit(resource, &limit);
}

/* RLIMIT_DATA, unlike RLIMIT_AS, leaves out the large files that are only mapped. */
static int limit_resources(size_t max_memory)
{
	if (lower_limit(RLIMIT_DATA, max_memory) < 0 ||
	    lower_limit(RLIMIT_FSIZE, MAX_FILE_SIZE) < 0)
		return -1;
	return lower_limit(RLIMIT_CORE, 0);
}

static void volunteer_for_oom_killer(void)
{
	AUTO(closep) int fd = open("/proc/self/oom_score_adj", O_WRONLY | O_CLOEXEC);

	if (fd >= 0)
		dprintf(fd, "1000");
}

static int keep_capabilities(u64 kept)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3];

	if (syscall(SYS_capget, &header, sets) < 0)
		return -1;
	for (size_t i = 0; i < ARRAY_SIZE(sets); i++) {
		sets[i].effective = sets[i].permitted &= (u32)(kept >> 32 * i);
		sets[i].inheritable = 0;
	}
	return (int)syscall(SYS_capset, &header, sets);
}

static int keeps_privileges(struct error *error)
{
	return error_set(error, -errno, "the worker cannot give up its privileges: %m");
}

int sandbox_become(const struct user_ids *user_ids, struct error *error)
{
	if (setgroups(0, NULL) < 0 || setresgid(user_ids->gid, user_ids->gid, user_ids->gid) < 0 ||
	    setresuid(user_ids->uid, user_ids->uid, user_ids->uid) < 0 ||
	    keep_capabilities(0) < 0 || prctl(PR_SET_DUMPABLE, 0, 0, 0, 0) < 0)
		return keeps_privileges(error);
	return 0;
}

int sandbox_enter(const struct privileges *kept, const struct user_ids *user_ids, size_t max_memory,
		  struct error *error)
{
	volunteer_for_oom_killer();
	if (limit_resources(max_memory) < 0 || filter_calls(kept) < 0)
		return keeps_privileges(error);
	if (!kept->is_root)
		return sandbox_become(user_ids, error);
	return keep_capabilities(kept->capabilities) < 0 ? keeps_privileges(error) : 0;
}

bool sandbox_forbid_writing(void)
{
	const u64 first_version = 2 * LANDLOCK_ACCESS_FS_MAKE_SYM - 1;
	struct landlock_ruleset_attr rules = {
		.handled_access_fs = first_version &
				     ~(LANDLOCK_ACCESS_FS_READ_FILE | LANDLOCK_ACCESS_FS_READ_DIR),
	};
	AUTO(closep) int fd = (int)syscall(__NR_landlock_create_ruleset, &rules, sizeof(rules), 0);

	return fd >= 0 && !syscall(__NR_landlock_restrict_self, fd, 0);
}
