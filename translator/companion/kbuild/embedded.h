/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What a script's embedded C can use. CONTEXT is the parameter of each function around it. */
#pragma once

#include <linux/cred.h>
#include <linux/delay.h>
#include <linux/fs.h>
#include <linux/kernel.h>
#include <linux/mm.h>
#include <linux/module.h>
#include <linux/ptrace.h>
#include <linux/sched.h>
#include <linux/sched/signal.h>
#include <linux/slab.h>
#include <linux/string.h>
#include <linux/uaccess.h>
#include <linux/version.h>

#include "companion_abi.h"

/* Scripts test these to tell kernels apart. They hold for all that tracectl runs on. */
#define STAPCONF_DPATH_PATH 1
#define STAPCONF_LINUX_UIDGID_H 1

#define TC_LONG(index) (CONTEXT->values[index].number)
#define TC_STRING(index) (*(char(*)[MAXSTRINGLEN])CONTEXT->values[index].string)

/* SystemTap's manual uses it, and Linux has dropped it. */
static inline size_t tc_strlcpy(char *to, const char *from, size_t size)
{
	size_t length = strlen(from);

	if (size) {
		size_t kept = length < size ? length : size - 1;

		memmove(to, from, kept);
		to[kept] = '\0';
	}
	return length;
}
#undef strlcpy
#define strlcpy tc_strlcpy

/* Formats go unchecked: scripts give their 64-bit longs to %d, as that manual does. */
static void tc_say(struct tc_call *call, enum tc_call_output kind, const char *format, ...)
{
	char *to = kind == TC_CALL_ERROR ? call->error_buffer : call->text_buffer;
	va_list args;

	va_start(args, format);
	vsnprintf(to, kind == TC_CALL_ERROR ? TC_CALL_ERROR_SIZE : TC_CALL_TEXT_SIZE, format, args);
	va_end(args);
	if (kind == TC_CALL_ERROR)
		call->last_error = to;
	else
		call->output(call, kind, to);
}

#define _stp_printf(...) tc_say(CONTEXT, TC_CALL_TEXT, __VA_ARGS__)
#define _stp_warn(...) tc_say(CONTEXT, TC_CALL_WARNING, __VA_ARGS__)
#define _stp_error(...) tc_say(CONTEXT, TC_CALL_ERROR, __VA_ARGS__)

#define STAP_PRINTF(...) _stp_printf(__VA_ARGS__)
#define STAP_ERROR(...)                  \
	do {                             \
		_stp_error(__VA_ARGS__); \
		goto out;                \
	} while (0)
#define STAP_NEXT                             \
	do {                                  \
		CONTEXT->has_declined = true; \
		goto out;                     \
	} while (0)

/* STAP_RETURN is one of these two. Either may be given no value. */
#define TC_OR_ELSE(fallback, ...) (((void)0, fallback), ##__VA_ARGS__)
#define TC_RETURN_LONG(...)                                                    \
	do {                                                                   \
		STAP_RETVALUE = (s64)TC_OR_ELSE(STAP_RETVALUE, ##__VA_ARGS__); \
		goto out;                                                      \
	} while (0)
#define TC_RETURN_STRING(...)                                                                   \
	do {                                                                                    \
		strlcpy(STAP_RETVALUE, TC_OR_ELSE(STAP_RETVALUE, ##__VA_ARGS__), MAXSTRINGLEN); \
		goto out;                                                                       \
	} while (0)
#pragma GCC diagnostic ignored "-Wunused-value"

/*
 * Safe access. Nothing is paged in. A bad address sets the error and goes to CATCH_DEREF_FAULT(),
 * after which the function may tidy up; where there is none, the function ends.
 */

enum tc_space { TC_KERNEL, TC_USER };

#define CATCH_DEREF_FAULT() \
	if (0) {            \
deref_fault:;               \
	}
#define TC_CHECK(is_done)                 \
	({                                \
		if (unlikely(!(is_done))) \
			goto deref_fault; \
	})

static inline bool tc_fault(struct tc_call *call, enum tc_space space, unsigned long address,
			    const char *verb)
{
	tc_say(call, TC_CALL_ERROR, "%s address 0x%lx cannot be %s",
	       space == TC_USER ? "user" : "kernel", address, verb);
	return false;
}

/* On x86 this one refuses, on every kernel, memory that is mapped but is another task's. */
static inline bool tc_copy_from_user(void *to, unsigned long from, size_t size)
{
#ifdef CONFIG_X86_64
	return !copy_from_user_nmi(to, (void __user *)from, size);
#else
	return !copy_from_user_nofault(to, (void __user *)from, size);
#endif
}

/* Goes by way of the stack, where hardened usercopy takes no lock. `to` may be NULL. */
static bool tc_read(struct tc_call *call, enum tc_space space, void *to, unsigned long from,
		    size_t size)
{
	char piece[64];

	for (size_t done = 0, step; done < size; done += step) {
		step = min(size - done, sizeof(piece));
		if (space == TC_USER ? !tc_copy_from_user(piece, from + done, step) :
				       copy_from_kernel_nofault(piece, (void *)from + done, step))
			return tc_fault(call, space, from + done, "read");
		if (to)
			memcpy(to + done, piece, step);
	}
	return true;
}

/* size counts the NUL. */
static bool tc_read_string(struct tc_call *call, enum tc_space space, char *to, unsigned long from,
			   size_t size)
{
	size_t length = 0;
	bool is_read = true;

	for (char byte; length + 1 < size; length++) {
		is_read = tc_read(call, space, &byte, from + length, 1);
		if (!is_read || !byte)
			break;
		if (to)
			to[length] = byte;
	}
	if (to && size)
		to[length] = '\0';
	return is_read;
}

/* copy_to_kernel_nofault() is not exported. */
static bool tc_store_in_kernel(void *to, u64 value, size_t size)
{
	char byte;

	/* This refuses the addresses that are not the kernel's. */
	if (copy_from_kernel_nofault(&byte, to, 1))
		return false;
	pagefault_disable();
	if (size == 1)
		__put_kernel_nofault(to, &value, u8, fault);
	else if (size == 2)
		__put_kernel_nofault(to, &value, u16, fault);
	else if (size == 4)
		__put_kernel_nofault(to, &value, u32, fault);
	else
		__put_kernel_nofault(to, &value, u64, fault);
	pagefault_enable();
	return true;
fault:
	pagefault_enable();
	return false;
}

static bool tc_write(struct tc_call *call, enum tc_space space, unsigned long to, u64 value,
		     size_t size)
{
	char byte;

	if (space == TC_USER ? tc_copy_from_user(&byte, to, 1) &&
				       !copy_to_user_nofault((void __user *)to, &value, size) :
			       tc_store_in_kernel((void *)to, value, size))
		return true;
	return tc_fault(call, space, to, "written");
}

#define TC_WORD_SIZE(size)                                             \
	({                                                             \
		BUILD_BUG_ON_MSG((size) > 8 || ((size) & ((size)-1)),  \
				 "this takes a size of 1, 2, 4 or 8"); \
		(size);                                                \
	})
#define TC_READ(space, pointer)                                                           \
	({                                                                                \
		union {                                                                   \
			char bytes[sizeof(*(pointer))];                                   \
			typeof(*(pointer)) value;                                         \
		} tc_copy = {};                                                           \
		TC_CHECK(tc_read(CONTEXT, space, tc_copy.bytes, (unsigned long)(pointer), \
				 sizeof(tc_copy.bytes)));                                 \
		tc_copy.value;                                                            \
	})
#define TC_DEREF(space, size, address)                                               \
	({                                                                           \
		s64 tc_word = 0;                                                     \
		TC_CHECK(tc_read(CONTEXT, space, &tc_word, (unsigned long)(address), \
				 TC_WORD_SIZE(size)));                               \
		tc_word;                                                             \
	})
#define TC_STORE(space, size, address, value)                                     \
	TC_CHECK(tc_write(CONTEXT, space, (unsigned long)(address), (u64)(value), \
			  TC_WORD_SIZE(size)))
#define TC_COPY(reader, space, to, address, size)                                        \
	({                                                                               \
		void *tc_to = (to);                                                      \
		TC_CHECK(reader(CONTEXT, space, tc_to, (unsigned long)(address), size)); \
		tc_to;                                                                   \
	})

#define kread(pointer) TC_READ(TC_KERNEL, pointer)
#define uread(pointer) TC_READ(TC_USER, pointer)
#define kwrite(pointer, value) TC_STORE(TC_KERNEL, sizeof(*(pointer)), pointer, value)
#define uwrite(pointer, value) TC_STORE(TC_USER, sizeof(*(pointer)), pointer, value)
#define kderef(size, address) TC_DEREF(TC_KERNEL, size, address)
#define uderef(size, address) TC_DEREF(TC_USER, size, address)
#define store_kderef(size, address, value) TC_STORE(TC_KERNEL, size, address, value)
#define store_uderef(size, address, value) TC_STORE(TC_USER, size, address, value)
#define kderef_buffer(to, address, size) TC_COPY(tc_read, TC_KERNEL, to, address, size)
#define uderef_buffer(to, address, size) TC_COPY(tc_read, TC_USER, to, address, size)
#define kderef_string(to, address, size) TC_COPY(tc_read_string, TC_KERNEL, to, address, size)
#define uderef_string(to, address, size) TC_COPY(tc_read_string, TC_USER, to, address, size)
