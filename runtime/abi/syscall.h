/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * What a site at a system call's function is told about the call's arguments. They are numbered as
 * the 64-bit call has them, so that one handler serves every variant of a call. All zeroes describe
 * a call that has each argument in its own register.
 */
#pragma once

#include "runtime/platform.h"

#define TC_SYSCALL_ARGUMENTS 6

/* How a 32-bit call passes an argument. */
enum tc_argument_form {
	TC_ARGUMENT_WORD,
	TC_ARGUMENT_ABSENT,	 /* it counts as 0 */
	TC_ARGUMENT_PAIR,	 /* 64 bits in two registers, the low half first */
	TC_ARGUMENT_ID16,	 /* a 16-bit user or group id */
	TC_ARGUMENT_PAGES,	 /* an offset in units of 4 KiB */
	TC_ARGUMENT_IPC_COMMAND, /* with or without IPC_64 */
	TC_ARGUMENT_INDIRECT,	 /* in an array of words that the register points at */
};

/* What the kernel reads through an argument. */
enum tc_pointee {
	TC_POINTEE_NONE,
	TC_POINTEE_STRING,
	TC_POINTEE_STRINGS, /* a vector such as argv */
	TC_POINTEE_STRUCT,
	TC_POINTEE_BUFFER, /* the next argument is its size */
};

struct tc_syscall_argument {
	u8 position; /* of the register in a 32-bit call, from 1; 0 for the argument's own */
	u8 form;     /* enum tc_argument_form */
	u8 word;     /* the index, for TC_ARGUMENT_INDIRECT */
	u8 pointee;  /* enum tc_pointee */
};

/* The upper half of ipc(2)'s first argument. */
enum tc_ipc_versions { TC_IPC_VERSION_0, TC_IPC_LATER_VERSIONS, TC_IPC_ANY_VERSION };

struct tc_syscall_layout {
	struct tc_syscall_argument arguments[TC_SYSCALL_ARGUMENTS];
	u8 subcall;  /* not 0: only calls of socketcall(2) or ipc(2) with this first argument */
	u8 versions; /* enum tc_ipc_versions */
};

struct tc_syscall_settings {
	u32 is_named; /* as for other kernel code */
	struct tc_syscall_layout layout;
};
