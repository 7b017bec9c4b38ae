// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * host.def in a process. The current task is this one, and user memory is its own. Stacks are
 * always empty, since nothing here can make one.
 */
#include <fcntl.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/uio.h>
#include <time.h>
#include <unistd.h>

#include "runtime/exec/host.h"
#include "runtime/user/internal.h"

#define COMM_SIZE 16
#define SMALLEST_PAGE 4096

#define NUMBER(name, value)                               \
	s64 tc_builtin_##name(struct tc_context *context) \
	{                                                 \
		return value;                             \
	}

/* Its line in host.def needs TC_MAY_FAIL, or the script goes on with the 0. */
#define NEEDS_KERNEL(type, name, ...)                                                     \
	type tc_builtin_##name(struct tc_context *context, ##__VA_ARGS__)                 \
	{                                                                                 \
		tc_raise(context, #name " needs the kernel, which --runtime=user lacks"); \
		return (type)0;                                                           \
	}

#define EMPTY_STRING(name, ...)                                                       \
	void tc_builtin_##name(struct tc_context *context, char *result, __VA_ARGS__) \
	{                                                                             \
		*result = 0;                                                          \
	}

/* With no symbols, an address is its own name. */
#define BARE_ADDRESS(name)                                                                       \
	void tc_builtin_##name(struct tc_context *context, char *result, s64 address, s64 style) \
	{                                                                                        \
		snprintf(result, context->string_size, "0x%llx", address);                       \
	}

static struct tc_user_host *host_of(struct tc_context *context)
{
	return context->host;
}

static s64 realtime_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_REALTIME, &now);
	return now.tv_sec * 1000000000LL + now.tv_nsec;
}

/* clang-format off */
NUMBER(pid, getpid())
NUMBER(tid, gettid())
NUMBER(ppid, getppid())
NUMBER(pgrp, getpgrp())
NUMBER(sid, getsid(0))
NUMBER(uid, getuid())
NUMBER(euid, geteuid())
NUMBER(gid, getgid())
NUMBER(egid, getegid())
NUMBER(cpu, sched_getcpu())
NUMBER(target, host_of(context)->config.target_pid)
NUMBER(realtime_ns, realtime_ns())
NUMBER(monotonic_ns, tc_clock_ns())
NUMBER(get_cycles, tc_clock_ns())
NUMBER(hz, 1000)
NUMBER(jiffies, tc_clock_ns() / 1000000)

/* These cannot fail, and give what they would in a probe that has no task or no registers. */
NUMBER(task_current, 0)
NUMBER(user_mode, 0)
NUMBER(is_return, 0)
NUMBER(is_32bit, 0)
NUMBER(is_compat_syscall, 0)
NUMBER(syscall_number, -1)
NUMBER(addr, 0)
NUMBER(uaddr, 0)
NUMBER(kernel_base, 0)

NEEDS_KERNEL(s64, register, s64 number)
NEEDS_KERNEL(s64, user_register, s64 number)
NEEDS_KERNEL(s64, vector_register, s64 number, s64 word)
NEEDS_KERNEL(s64, syscall_argument, s64 number)
NEEDS_KERNEL(s64, signed_syscall_argument, s64 number)
NEEDS_KERNEL(void, set_syscall_argument, s64 number, s64 value)
NEEDS_KERNEL(s64, trace_argument, s64 number)
NEEDS_KERNEL(s64, site_base)
NEEDS_KERNEL(void, entry_set, s64 number, s64 value)
NEEDS_KERNEL(s64, entry_get, s64 number)
NEEDS_KERNEL(void, miss_return)
NEEDS_KERNEL(s64, read_kernel, s64 address, s64 size)
NEEDS_KERNEL(void, read_kernel_string, char *result, s64 address, s64 longest)
NEEDS_KERNEL(void, companion_set_long, s64 index, s64 number)
NEEDS_KERNEL(void, companion_set_string, s64 index, const char *string)
NEEDS_KERNEL(void, companion_call, s64 number)
NEEDS_KERNEL(s64, companion_long, s64 index)
NEEDS_KERNEL(void, companion_string, char *result, s64 index)
NEEDS_KERNEL(s64, companion_declined)
NEEDS_KERNEL(struct tc_stack *, kernel_stack)
NEEDS_KERNEL(struct tc_stack *, user_stack)
NEEDS_KERNEL(struct tc_stack *, normalized_user_stack)
NEEDS_KERNEL(struct tc_stack *, stack_normalize, struct tc_stack *stack)
NEEDS_KERNEL(struct tc_stack *, task_stack, s64 task)
NEEDS_KERNEL(struct tc_stack *, kernel_stack_parse, const char *text)
NEEDS_KERNEL(struct tc_stack *, user_stack_parse, const char *text)
NEEDS_KERNEL(s64, procfs_begin)
NEEDS_KERNEL(void, value_get, char *result)
NEEDS_KERNEL(void, value_set, const char *text)
NEEDS_KERNEL(void, value_append, const char *text)
NEEDS_KERNEL(void, write_kernel, s64 address, s64 size, s64 value)
NEEDS_KERNEL(void, write_user, s64 address, s64 size, s64 value)
NEEDS_KERNEL(void, write_kernel_string, s64 address, s64 longest, const char *text)
NEEDS_KERNEL(void, write_user_string, s64 address, s64 longest, const char *text)
NEEDS_KERNEL(void, set_register, s64 number, s64 value)
NEEDS_KERNEL(void, set_user_register, s64 number, s64 value)
NEEDS_KERNEL(void, set_verdict, s64 verdict)
NEEDS_KERNEL(void, raise, s64 signal)
NEEDS_KERNEL(void, printk, s64 level, const char *text)
NEEDS_KERNEL(void, ftrace, const char *text)
NEEDS_KERNEL(void, panic, const char *text)
NEEDS_KERNEL(void, delay_us, s64 microseconds)
NEEDS_KERNEL(s64, perf_count, const char *name)
NEEDS_KERNEL(s64, visited_number, s64 builtin)
NEEDS_KERNEL(void, visited_name, char *result, s64 builtin)
NEEDS_KERNEL(s64, module_address, s64 build, s64 key)
NEEDS_KERNEL(s64, thread_pointer)
NEEDS_KERNEL(s64, target_set_next, s64 id)
NEEDS_KERNEL(s64, file_bias, s64 inode, s64 size)

EMPTY_STRING(stack_hex, struct tc_stack *stack)
EMPTY_STRING(kernel_stack_text, struct tc_stack *stack, s64 style)
EMPTY_STRING(user_stack_text, struct tc_stack *stack, s64 style)
EMPTY_STRING(kernel_stack_source, struct tc_stack *stack)
EMPTY_STRING(user_stack_source, struct tc_stack *stack)

BARE_ADDRESS(kernel_name)
BARE_ADDRESS(user_name)
BARE_ADDRESS(kernel_source)
BARE_ADDRESS(user_source)
/* clang-format on */

s64 tc_builtin_pid2task(struct tc_context *context, s64 pid)
{
	return 0;
}

void tc_builtin_stack_print(struct tc_context *context, struct tc_stack *stack, s64 style)
{
}

s64 tc_builtin_stack_address(struct tc_context *context, struct tc_stack *stack, s64 frame)
{
	return 0;
}

void tc_builtin_execname(struct tc_context *context, char *result)
{
	prctl(PR_GET_NAME, result);
}

void tc_builtin_pexecname(struct tc_context *context, char *result)
{
	ssize_t length = 0;
	char path[32];
	int fd;

	snprintf(path, sizeof(path), "/proc/%d/comm", getppid());
	fd = open(path, O_RDONLY | O_CLOEXEC);
	if (fd >= 0) {
		length = read(fd, result, COMM_SIZE);
		close(fd);
	}
	result[length > 0 ? length - 1 : 0] = 0;
}

void tc_builtin_exit(struct tc_context *context)
{
	if (host_of(context)->status.state == TC_USER_RUNNING)
		host_of(context)->status.state = TC_USER_EXITED;
}

void tc_builtin_site_text(struct tc_context *context, char *result, s64 which)
{
	const struct tc_user_site *site =
		container_of(context->site_number, const struct tc_user_site, number);
	const char *text = (u64)which < TC_SITE_TEXT_COUNT ? site->texts[which] : NULL;

	snprintf(result, context->string_size, "%s", text ? text : "");
}

static bool read_memory(struct tc_context *context, void *to, u64 address, size_t size)
{
	struct iovec local = { to, size }, remote = { (void *)address, size };

	if (process_vm_readv(getpid(), &local, 1, &remote, 1, 0) == (ssize_t)size)
		return true;
	tc_raise(context, "read fault at user address 0x%llx", address);
	return false;
}

s64 tc_builtin_read_user(struct tc_context *context, s64 address, s64 size)
{
	s64 value = 0;

	if (size == 1 || size == 2 || size == 4 || size == 8)
		read_memory(context, &value, address, size);
	else
		tc_raise(context, "an integer cannot have %lld bytes", size);
	return value;
}

void tc_builtin_read_user_string(struct tc_context *context, char *result, s64 address, s64 longest)
{
	size_t limit = min_t(u64, max_t(s64, longest, 0), context->string_size - 1), length = 0;

	/* A page at a time, since the one after the string's end may not be there. */
	while (length < limit && !memchr(result, 0, length)) {
		u64 at = address + length;
		size_t size = min_t(size_t, limit - length, SMALLEST_PAGE - at % SMALLEST_PAGE);

		if (!read_memory(context, result + length, at, size))
			break;
		length += size;
	}
	result[length] = 0;
}

/* No fork is seen from here. */
s64 tc_builtin_target_set_has(struct tc_context *context, s64 id)
{
	return id && id == host_of(context)->config.target_pid;
}

s64 tc_builtin_runs_program(struct tc_context *context, s64 key)
{
	return false;
}
