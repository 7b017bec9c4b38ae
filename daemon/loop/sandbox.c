// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/loop/sandbox.h"

#include <fcntl.h>
#include <grp.h>
#include <linux/filter.h>
#include <linux/landlock.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include "base/cleanup.h"
#include "runtime/platform.h"

#define MAX_FILE_SIZE (1ULL << 30)

/*
 * On top of the unit's own filter, which also rules out other architectures' numbers. All workers
 * have one uid, so these are the calls by which one could reach another, or the outside.
 */
static const int refused_calls[] = {
	SYS_socket,
	SYS_connect,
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

static int filter_calls(void)
{
	const size_t count = ARRAY_SIZE(refused_calls);
	struct sock_filter code[ARRAY_SIZE(refused_calls) + 3] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
	};
	struct sock_fprog program = { .len = ARRAY_SIZE(code), .filter = code };

	for (size_t i = 0; i < count; i++)
		code[1 + i] = (struct sock_filter)BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K,
							   refused_calls[i], count - i, 0);
	code[count + 1] = (struct sock_filter)BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW);
	code[count + 2] = (struct sock_filter)BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM);

	if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0)
		return -1;
	return prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program, 0, 0);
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

int sandbox_enter(const struct account *account, enum sandbox_kind kind, size_t max_memory,
		  struct error *error)
{
	volunteer_for_oom_killer();
	if (limit_resources(max_memory) < 0 || setgroups(0, NULL) < 0 ||
	    setresgid(account->gid, account->gid, account->gid) < 0 ||
	    setresuid(account->uid, account->uid, account->uid) < 0 ||
	    prctl(PR_SET_DUMPABLE, 0, 0, 0, 0) < 0 ||
	    (kind == SANDBOX_OFFLINE && (lower_limit(RLIMIT_NPROC, 0) < 0 || filter_calls() < 0)))
		return error_set(error, -errno, "the worker cannot give up its privileges: %m");
	return 0;
}

bool sandbox_forbid_writing(void)
{
	const u64 first_version = 2 * LANDLOCK_ACCESS_FS_MAKE_SYM - 1;
	struct landlock_ruleset_attr rules = {
		.handled_access_fs = first_version &
				     ~(LANDLOCK_ACCESS_FS_READ_FILE | LANDLOCK_ACCESS_FS_READ_DIR),
	};
	AUTO(closep) int fd = (int)syscall(SYS_landlock_create_ruleset, &rules, sizeof(rules), 0);

	return fd >= 0 && !syscall(SYS_landlock_restrict_self, fd, 0);
}
