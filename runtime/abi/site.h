/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * A site is one instruction or event at which a handler runs. These kinds are all that a host
 * knows.
 */
#pragma once

#include "runtime/abi/syscall.h"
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
	TC_SITE_USER_RETURN,  /* one instruction by which calls are followed; see tc_user_role */
	TC_SITE_PROCFS,	      /* TC_TEXT_FUNCTION is the file's path in the trace's folder */
	TC_SITE_PERF,
	TC_SITE_COUNTER, /* its handler never runs; TC_TEXT_FUNCTION is its name for @perf */
	TC_SITE_WATCH,
	TC_SITE_NETFILTER,
	TC_SITE_EXISTING_PROCESSES, /* once for each process that is there at the start */
	TC_SITE_KERNEL_ABSOLUTE,    /* becomes a TC_SITE_KERNEL_ADDRESS in whatever lies there */
	TC_SITE_PROGRAM, /* its handler never runs; its file is a program for runs_program */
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
	u32 is_user; /* the address is watched in every process */
};

struct tc_netfilter_settings {
	u32 family, hook;
	s32 priority;
};

/*
 * A user function's return probe is a site at its entry, which has the handlers, and further sites
 * at the instructions by which its calls end or move on. Those run no handler of their own.
 */
enum tc_user_role {
	TC_USER_PROBED_ENTRY,
	TC_USER_ENTRY, /* of a function that tail calls lead to */
	TC_USER_RET,
	TC_USER_JUMP, /* what comes next is an entry */
	TC_USER_INDIRECT_JUMP,
	TC_USER_ROLE_COUNT
};

enum tc_user_flag {
	TC_USER_IN_GO = 1 << 0,	       /* the stack may move during a call */
	TC_USER_LOSES_CALLS = 1 << 1,  /* calls that pass here cannot be followed further */
	TC_USER_LOOPS = 1 << 2,	       /* a jump to the function's own entry, which is no call */
	TC_USER_READS_MEMORY = 1 << 3, /* the operand is the address of the target */
	TC_USER_PC_RELATIVE = 1 << 4,  /* the operand counts from the site */
	TC_USER_IN_PLT = 1 << 5,       /* a target within the PLT leads to the dynamic linker */
	TC_USER_JOINS = 1 << 6,	       /* an entry at a tail call, which calls in flight pass too */
};

#define TC_NO_REGISTER 0xff

/* Registers go by their DWARF numbers. */
struct tc_user_return_settings {
	u64 file_offset;
	/* Entries and indirect jumps: how far the function, or the PLT, reaches from the site. */
	u32 before, after;
	/*
	 * An indirect jump's operand is base + index * scale + displacement.
	 *
	 * A return that cannot be probed itself has its site at the instruction before it, which
	 * loads base and index from the top of the stack and then pops displacement bytes.
	 */
	s32 displacement;
	union {
		/* Jumps: 0 for always; x86's short Jcc opcode; arm64's instruction. */
		u32 condition;
		u32 popped; /* returns: bytes of arguments */
	};
	u8 role;  /* enum tc_user_role */
	u8 flags; /* enum tc_user_flag */
	u8 base, index, scale;
	u8 reserved[3];
};

/*
 * What a TC_SITE_USER_ADDRESS or a TC_SITE_KERNEL_ADDRESS is for. Only the first runs its handler.
 */
enum tc_instruction_role {
	TC_INSTRUCTION_PROBED,
	TC_INSTRUCTION_BACK_EDGE,   /* it leads to the probed one, which is then no new hit */
	TC_INSTRUCTION_STARTS_FILE, /* it runs once the file is loaded, and raises the semaphore */
	TC_INSTRUCTION_ROLE_COUNT
};

struct tc_instruction_settings {
	u64 file_offset, semaphore_offset; /* in kernel code, is_named lies here */
	u32 role;			   /* enum tc_instruction_role */
	u32 loop;      /* the same for a probed instruction and its back edges; 0 if it has none */
	u32 condition; /* of a back edge, as in struct tc_user_return_settings */
	s32 semaphore_distance; /* in memory, from the instruction that starts the file */
};

/* What kinds other than timers are given, instead of offsets and periods. */
union tc_site_settings {
	struct tc_instruction_settings instruction;
	struct tc_user_return_settings user_return;
	struct tc_procfs_settings procfs;
	struct tc_perf_settings perf;
	struct tc_counter_settings counter;
	struct tc_watch_settings watch;
	struct tc_netfilter_settings netfilter;
	struct tc_syscall_settings syscall;
	u64 absolute_address;
	u64 program_key;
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
