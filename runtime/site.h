/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A site is one place or event at which a handler runs. These kinds are all that a host knows. */
#pragma once

#include "runtime/platform.h"

enum tc_site_kind {
	TC_SITE_BEGIN, /* these three run in the order in which they were added */
	TC_SITE_END,
	TC_SITE_ERROR,
	TC_SITE_TIMER,	 /* on one CPU */
	TC_SITE_PROFILE, /* on every CPU, with the interrupted registers; period 0 is the tick's */
	TC_SITE_KERNEL_ENTRY,	/* a function's first instruction, by ftrace */
	TC_SITE_KERNEL_ADDRESS, /* any instruction, by kprobe */
	TC_SITE_KERNEL_RETURN,	/* the address is the function's */
	TC_SITE_TRACEPOINT,
	TC_SITE_USER_ADDRESS, /* by uprobe */
	TC_SITE_USER_RETURN,  /* the address is the function's first instruction */
	TC_SITE_PROCFS,	      /* TC_TEXT_FUNCTION is the file's path in the trace's folder */
	TC_SITE_PERF,
	TC_SITE_COUNTER, /* its handler never runs; TC_TEXT_FUNCTION is its name for @perf */
	TC_SITE_WATCH,
	TC_SITE_NETFILTER,
	TC_SITE_CENSUS,		 /* once for each process that is there at the start */
	TC_SITE_KERNEL_ABSOLUTE, /* becomes a TC_SITE_KERNEL_ADDRESS in whatever lies there */
	TC_SITE_KIND_COUNT
};

enum tc_site_text {
	TC_TEXT_POINT,	  /* pp() */
	TC_TEXT_NAME,	  /* pn() */
	TC_TEXT_FUNCTION, /* ppfunc(); a tracepoint's name */
	TC_TEXT_MODULE,	  /* probemod() */
	TC_SITE_TEXT_COUNT
};

/* For the built-in site_text: module_name(), which no site stores. */
#define TC_TEXT_TRACE 16

struct tc_procfs_settings {
	u32 is_write, mode;
	u32 size; /* of what a read gives, with a NUL; 0 for a string's */
};

struct tc_perf_settings {
	u32 type, is_frequency;
	u64 config, period;
};

struct tc_counter_settings {
	u32 type, reserved;
	u64 config;
	u64 inode, size; /* of the program whose threads are counted; either may be 0 for any */
};

struct tc_watch_settings {
	u64 address;
	u32 is_relative; /* to the kernel's base */
	u32 length, sees_reads;
};

struct tc_netfilter_settings {
	u32 family, hook;
	s32 priority;
};

/* What kinds other than timers and user addresses are told, in the place of offsets and periods. */
union tc_site_settings {
	struct tc_procfs_settings procfs;
	struct tc_perf_settings perf;
	struct tc_counter_settings counter;
	struct tc_watch_settings watch;
	struct tc_netfilter_settings netfilter;
	u64 absolute_address;
	u32 is_named; /* other kernel code: if the module refuses it, that is an error */
};

static_assert(sizeof(union tc_site_settings) == 4 * sizeof(u64), "the fields that it overlays");

/* What the built-in trace_argument gives at a netfilter site. */
enum tc_packet_word {
	TC_PACKET_SKB,
	TC_PACKET_IN,
	TC_PACKET_OUT,
	TC_PACKET_HOOK,
	TC_PACKET_VERDICT,
	TC_PACKET_WORDS
};

/* How the built-in module_address is told a symbol's name: FNV-1a. */
static inline u64 tc_symbol_key(const char *name)
{
	u64 key = 0xcbf29ce484222325ULL;

	while (*name)
		key = (key ^ (u8)*name++) * 0x100000001b3ULL;
	return key;
}

#define TC_MAX_PROCFS_SIZE (16U << 20)
#define TC_NO_HANDLER U32_MAX
#define TC_ENTRY_WORDS 16
#define TC_MAX_TRACE_ARGUMENTS 12
