/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The module's interface: a generic netlink family for requests, and a device for events, rings
 * and descriptors. Both need CAP_SYS_ADMIN in the initial user namespace. A refused request gives
 * its reason in the extended ack.
 *
 * Any change raises TC_PROTOCOL_VERSION: a daemon serves only a module of its own version. The
 * emergency stop and an upgrade must list and remove the slots of any, so INFO, SLOT_GET,
 * SLOT_STOP, SLOT_REMOVE, SLOT_METADATA and their attributes keep their numbers, and struct tc_info
 * and struct tc_slot_info keep their first fields.
 */
#pragma once

#include <linux/ioctl.h>

#include "runtime/abi/dump.h"
#include "runtime/abi/limits.h"
#include "runtime/abi/ring.h"
#include "runtime/abi/site.h"
#include "runtime/tables/segment.h"

#define TC_FAMILY_NAME "tracectl"
#define TC_PROTOCOL_VERSION 2
#define TC_DEVICE_NAME "tracectl"

#define TC_MAX_UPLOAD (256U << 20)
#define TC_MAX_CHUNK (60U << 10)
#define TC_MAX_SLOTS 1024
#define TC_MAX_SITES (1U << 17) /* in a slot */
#define TC_MAX_NAME 64		/* with the NUL */
#define TC_MAX_KEY 64
#define TC_MAX_BUILD_ID 20
#define TC_MIN_PERIOD_NS 100000
#define TC_MAX_PROBE_STATS 1024 /* in a slot; further probes share one, named TC_OTHER_PROBES */
#define TC_OTHER_PROBES "(others)"
#define TC_WHOLE_BUDGET 1000000
#define TC_KEPT_GAPS 16
#define TC_MAX_SCOPE (32U << 10) /* with the NUL */
#define TC_MAX_SCOPE_NAMES 512

/* Each line gives the request's attributes, [optional ones], and after "->" the reply's. */
enum tc_command {
	TC_CMD_UNSPEC,
	TC_CMD_INFO, /* -> INFO */

	/*
	 * Anything large is uploaded first and then named by the command that checks and consumes
	 * it, whether that succeeds or not. An upload belongs to its socket. Chunks come in order.
	 */
	TC_CMD_UPLOAD_BEGIN, /* SIZE -> UPLOAD */
	TC_CMD_UPLOAD_CHUNK, /* UPLOAD, OFFSET, DATA */

	/*
	 * An object is a set of tables, known by a key of the daemon's choice. A table replaces the
	 * one of its kind. Objects that nothing refers to are evicted when the store is full;
	 * ENOSPC if that is not enough.
	 */
	TC_CMD_OBJECT_GET,	 /* KEY -> OBJECT_INFO, or ENOENT */
	TC_CMD_OBJECT_SET_TABLE, /* KEY, TABLE_KIND, UPLOAD */

	/* MAPPED_OBJECT -> MAPPED_OBJECT_INFO, PATH, [KEY], [SEGMENTS], [BUILD_ID] */
	TC_CMD_MAPPED_OBJECT_GET,
	/*
	 * Binds a mapped object to the object with its tables, which resolves the stacks that wait
	 * for it. It may be bound again. With no KEY it has no usable tables. An unknown KEY is a
	 * new object with no tables. SEGMENTS is ignored for a module. ESTALE if the file was
	 * rewritten since it was mapped; it is then bound to no object. The kernel must be bound,
	 * with HOOKS, before a slot that needs stacks of either kind is prepared.
	 */
	TC_CMD_MAPPED_OBJECT_BIND, /* MAPPED_OBJECT, [KEY], [SEGMENTS], [HOOKS] */
	/* Lets the loading of a module go on; see TC_MAPPED_OBJECT_HELD. */
	TC_CMD_MAPPED_OBJECT_RELEASE, /* MAPPED_OBJECT */
	/* Makes a mapped object for a file, so that it can be bound before it is mapped. */
	TC_CMD_MAPPED_OBJECT_ADD, /* FD -> MAPPED_OBJECT */

	/* UPLOAD is the image. METADATA is another upload, kept for TC_CMD_SLOT_METADATA. */
	TC_CMD_SLOT_CREATE, /* NAME, SLOT_CONFIG, UPLOAD, [METADATA] -> SLOT */
	/*
	 * UPLOAD is a run of struct tc_site_spec. All are added or none; in a running slot they are
	 * armed before the reply. Sites in a module are dropped when it goes. A site in kernel
	 * code that must not be probed is left out, unless it is_named; a warning record says so
	 * at the start, or in a running slot the extended ack of the success.
	 */
	TC_CMD_SLOT_ADD_SITES, /* SLOT, UPLOAD */
	/* Makes the loading of each module whose name matches the glob wait for the daemon. */
	TC_CMD_SLOT_HOLD_MODULE, /* SLOT, NAME */
	/*
	 * These return at once; TC_EVENT_SLOT follows each change of state. From PREPARED on, the
	 * mapped objects that the slot needs have been announced, so that tables can be loaded
	 * before any handler runs. START implies PREPARE.
	 */
	TC_CMD_SLOT_PREPARE, /* SLOT */
	TC_CMD_SLOT_START,   /* SLOT: arm, run begin probes, then let handlers run */
	/* Disarms, resolves pending stacks, and unless forced runs the end probes. */
	TC_CMD_SLOT_STOP,   /* SLOT, [FORCE] */
	TC_CMD_SLOT_REMOVE, /* SLOT: stop it by force if need be, and forget it */
	/* With NEXT: the first slot whose id is SLOT or more. ENOENT if there is none. */
	TC_CMD_SLOT_GET,      /* SLOT, [NEXT] -> SLOT_INFO, NAME, [MESSAGE] */
	TC_CMD_SLOT_METADATA, /* SLOT, OFFSET -> SIZE, DATA (up to 16 KiB) */
	/*
	 * The whole of a stack that a record gave as pending; EAGAIN until TC_EVENT_STACKS. It is
	 * kept for a minute after the reader has passed the record. The reply may take 33 KiB.
	 */
	TC_CMD_STACK_GET,	  /* SLOT, SERIAL -> DATA (struct tc_stack_data) */
	TC_CMD_SLOT_DROP_SITES,	  /* SLOT, FD: disarms and drops the slot's sites in that file */
	TC_CMD_SLOT_SET_METADATA, /* SLOT, METADATA */
	/* Before the start; but a SCOPE alone replaces the slot's at any time, if it has one. */
	TC_CMD_SLOT_CONFINE, /* SLOT, [CPU_BUDGET], [SCOPE] */
	/* Up to 16 KiB of struct tc_probe_stats, from the OFFSET'th on; empty after the last. */
	TC_CMD_SLOT_PROBE_STATS, /* SLOT, OFFSET -> DATA */
	/* Before PREPARE: gives the slot the loaded module that has its embedded C. */
	TC_CMD_SLOT_SET_COMPANION, /* SLOT, NAME */
	/* ENODATA if no site is in that file, beneath any overlay. */
	TC_CMD_SLOT_HAS_SITES_IN, /* SLOT, FD */
	/*
	 * Before PREPARE, for a slot with a target. UPLOAD is the paths of the probed files, each
	 * with a NUL. A descendant that may run other copies of them becomes the slot's held_pid,
	 * and if it has just executed a program it waits, briefly, to be released.
	 */
	TC_CMD_SLOT_WATCH_PATHS,     /* SLOT, UPLOAD */
	TC_CMD_SLOT_RELEASE_PROCESS, /* SLOT, PID */
	/* A line for each of TC_ASSUMPTIONS_PATH: empty if that holds, or else why it does not. */
	TC_CMD_ASSUMPTIONS_SET, /* DATA */
	TC_CMD_COUNT
};

enum tc_attribute {
	TC_ATTR_UNSPEC,
	TC_ATTR_INFO,		    /* struct tc_info */
	TC_ATTR_UPLOAD,		    /* u32 */
	TC_ATTR_SIZE,		    /* u32 */
	TC_ATTR_OFFSET,		    /* u32 */
	TC_ATTR_DATA,		    /* binary, up to TC_MAX_CHUNK */
	TC_ATTR_KEY,		    /* binary, 1 to TC_MAX_KEY */
	TC_ATTR_TABLE_KIND,	    /* u32, enum tc_table_kind */
	TC_ATTR_OBJECT_INFO,	    /* struct tc_object_info */
	TC_ATTR_MAPPED_OBJECT,	    /* u32 */
	TC_ATTR_MAPPED_OBJECT_INFO, /* struct tc_mapped_object_info */
	TC_ATTR_PATH,	  /* string: as its process saw it, a module's name, "kernel" or "[vdso]" */
	TC_ATTR_SEGMENTS, /* up to TC_MAX_SEGMENTS of struct tc_segment */
	TC_ATTR_BUILD_ID, /* binary: a module's */
	TC_ATTR_FD,	  /* u32, a descriptor of the sender */
	TC_ATTR_SLOT,	  /* u32 */
	TC_ATTR_NAME,	  /* string, up to TC_MAX_NAME */
	TC_ATTR_SLOT_CONFIG, /* struct tc_slot_config */
	TC_ATTR_METADATA,    /* u32, an upload */
	TC_ATTR_FORCE,	     /* flag */
	TC_ATTR_NEXT,	     /* flag */
	TC_ATTR_SLOT_INFO,   /* struct tc_slot_info */
	TC_ATTR_MESSAGE,     /* string: why the slot stopped */
	TC_ATTR_SERIAL,	     /* u64 */
	TC_ATTR_HOOKS,	     /* a u32 for each of TC_HOOKS: its object-relative address */
	TC_ATTR_CPU_BUDGET,  /* u32: parts of TC_WHOLE_BUDGET, which is all the time of all CPUs */
	/* string: a line for each control group (from its leading slash), unit or template */
	TC_ATTR_SCOPE,
	TC_ATTR_PID, /* u32 */
	TC_ATTR_COUNT
};

/* The KASLR offset follows from this function's address. */
#define TC_ANCHOR_SYMBOL "schedule"

/*
 * The kernel functions through which the module follows processes' mappings. They are not exported,
 * so the daemon says where they are, or 0 for one that is missing. The module checks each name.
 */
#define TC_HOOKS(X) \
	X(perf_event_mmap) X(unmap_vmas) X(copy_vma) X(uprobe_dup_mmap) X(uprobe_clear_state)

enum tc_hook {
#define X(name) TC_HOOK_##name,
	TC_HOOKS(X)
#undef X
		TC_HOOK_COUNT
};

/*
 * What the module assumes of the kernel's private functions and structures. Each line has five
 * fields, with tabs between them:
 *
 *   the feature that rests on it, in the plural
 *   1 if the module's compiler has seen the same in the kernel's headers, or else 0
 *   a function's name, or "struct NAME"
 *   the function's first parameters or the member, as in C; `void *` stands for any pointer
 *   the member's offset, or -1 for a function
 *
 * Until TC_CMD_ASSUMPTIONS_SET, only those that the compiler has seen hold.
 */
#define TC_ASSUMPTIONS_PATH "/sys/module/tracectl/parameters/assumptions"

struct tc_info {
	u32 protocol_version;
	u32 lanes;
	u64 anchor_address;
	u64 table_bytes, table_bytes_max;
	u32 objects, mapped_objects, slots;
	u32 hz;
	u64 skipped_idle;	/* hits, of whichever slot, in idle code where RCU is off */
	u64 memory, memory_max; /* of all slots together */
};

enum tc_table_kind { TC_TABLE_UNWIND, TC_TABLE_SYMBOLS, TC_TABLE_LINES, TC_TABLE_KIND_COUNT };

struct tc_object_info {
	u32 table_size[TC_TABLE_KIND_COUNT]; /* 0 for none */
	u32 mapped_objects;
};

enum tc_mapped_object_kind {
	TC_MAPPED_OBJECT_IS_KERNEL,
	TC_MAPPED_OBJECT_IS_MODULE,
	TC_MAPPED_OBJECT_IS_FILE,
	TC_MAPPED_OBJECT_IS_VDSO
};

enum tc_mapped_object_flag {
	TC_MAPPED_OBJECT_BOUND = 1 << 0,
	TC_MAPPED_OBJECT_WANTED = 1 << 1, /* a stack waits for it */
	TC_MAPPED_OBJECT_HELD =
		1
		<< 2, /* a module whose loading waits, briefly, for TC_CMD_MAPPED_OBJECT_RELEASE */
	TC_MAPPED_OBJECT_UNLOADED = 1
				    << 3, /* a module that has gone; stacks may still refer to it */
	TC_MAPPED_OBJECT_ROOT_ONLY =
		1 << 4, /* a file that only the initial namespace's root could write */
};

struct tc_mapped_object_info {
	u32 id;
	u32 kind;  /* enum tc_mapped_object_kind */
	u32 flags; /* enum tc_mapped_object_flag */
	u32 pid;   /* a process that mapped the file, whose root may hold its debug files */
	u64 inode, size;
	u32 device;	/* as stat(2) encodes it */
	u32 owner;	/* the user who answers for a file; U32_MAX if its file system may lie */
	u64 changed_ns; /* its ctime when it was mapped */
};

enum tc_kernel_unwinder { TC_UNWINDER_AUTO, TC_UNWINDER_DWARF, TC_UNWINDER_NATIVE };

enum tc_slot_flag {
	TC_SLOT_BACKGROUND = 1 << 0, /* otherwise it is removed when its creator's socket closes */
	TC_SLOT_GURU = 1 << 1,
	TC_SLOT_TIMED = 1 << 2, /* prints each site's hits and cycles after the end probes */
	/* These three change that report. */
	TC_SLOT_TIMED_AS_STAP = 1 << 3, /* only the sites that have a position are in it */
	TC_SLOT_TIMED_IN_NS = 1 << 4,
	TC_SLOT_TIMED_TO_STDERR = 1 << 5,
	TC_SLOT_ALL_FLAGS = (1 << 6) - 1,
};

struct tc_slot_config {
	struct tc_limits limits;
	u32 flags;	      /* enum tc_slot_flag */
	u32 ring_size;	      /* the most for a lane: a power of two within ring.h's bounds */
	u32 target_pid;	      /* for target() */
	u32 kernel_unwinder;  /* enum tc_kernel_unwinder */
	u64 memory_max;	      /* for all that the slot takes; 0 for the default */
	u32 report_ring_size; /* the report lane's, up to ring_size; 0 for that */
	u32 reserved;
};

struct tc_site_spec {
	u32 size;   /* with the texts, padded to 8 */
	u32 kind;   /* enum tc_site_kind */
	u32 number; /* for its HIT records; below 1 << 26 */
	u32 handler;
	u32 entry_handler; /* return sites: runs at each call; or TC_NO_HANDLER */
	u32 mapped;	   /* kernel sites: a bound mapped object */
	s32 fd;		   /* user sites: the file, a descriptor of the sender */
	u32 pid;     /* user sites: only this process, or with a count the target set; 0 for all */
	u32 address; /* object-relative */
	u32 count;   /* tracepoints: arguments; kernel returns: calls to have room for at once */
	union {
		struct {
			u64 file_offset;	  /* user sites: of the instruction */
			u64 semaphore_offset;	  /* user sites: in the file; 0 for none */
			u64 period_ns, jitter_ns; /* timers */
		};
		union tc_site_settings settings;
	};
	/*
	 * TC_SITE_TEXT_COUNT strings, one after the other. For TC_SLOT_TIMED_AS_STAP two more may
	 * follow: the probe's position in the script, and its derivation.
	 */
	char texts[];
};

enum tc_slot_state {
	TC_SLOT_LOADED,
	TC_SLOT_PREPARED,
	TC_SLOT_RUNNING,
	TC_SLOT_STOPPING,
	TC_SLOT_STOPPED, /* the rings and the counters are final */
};

enum tc_stop_cause {
	TC_STOP_NONE,
	TC_STOP_REQUESTED,
	TC_STOP_EXIT,	 /* the script called exit() */
	TC_STOP_ERRORS,	 /* more than max_errors */
	TC_STOP_SKIPPED, /* more than max_skipped */
	TC_STOP_ARMING_FAILED,
};

/* A time in which a slot was over its CPU budget, and so did not see every event. */
struct tc_gap {
	u64 start_ns, end_ns; /* real time; the end is 0 while it lasts */
	u32 one_in;	      /* the thinnest sampling; 0 if it was disarmed */
	u32 reserved;
};

struct tc_gaps {
	u64 count;
	u64 sampled_ns, disarmed_ns;
	struct tc_gap latest[TC_KEPT_GAPS]; /* gap n is at n % TC_KEPT_GAPS */
};

enum tc_loss {
	TC_LOSS_RING,	 /* the handler ran, but its output did not fit */
	TC_LOSS_REENTRY, /* the CPU was in a handler already */
	TC_LOSS_LOCK,
	TC_LOSS_BUDGET,
	TC_LOSS_RETURN, /* the call could not be followed to its return */
	TC_LOSS_COUNT
};

/* The sites that share a TC_TEXT_NAME. Each event, while they are armed, is handled or lost. */
struct tc_probe_stats {
	u64 handled;
	u64 lost[TC_LOSS_COUNT];
	u64 errors; /* among the handled */
	u64 cpu_ns;
	char name[192];
};

/* What has happened at least once. It tells why a slot has had no hit. */
enum tc_seen {
	TC_SEEN_MAPPING = 1 << 0,	/* a probed file was mapped where its sites apply */
	TC_SEEN_OTHER_MAPPING = 1 << 1, /* or by another process */
	TC_SEEN_PROGRAM = 1 << 2,	/* runs_program gave true */
	TC_SEEN_OUTSIDER = 1 << 3,	/* an event was outside the scope */
	TC_SEEN_MEMBER = 1 << 4,	/* target_set_has gave true */
};

struct tc_slot_info {
	u32 id;
	u32 state;	/* enum tc_slot_state */
	u32 stop_cause; /* enum tc_stop_cause */
	u32 needs;	/* enum tc_need */
	struct tc_slot_config config;
	u32 sites;
	u32 is_native; /* every handler was compiled by the JIT */
	u64 hits; /* handlers that were run or found their locks taken; no begin, end or error */
	u64 errors;
	u64 skipped_reentry, skipped_lock, missed_returns;
	u64 lost_output; /* hits whose output did not fit the ring */
	u64 pool_failures;
	u64 memory; /* bytes: all that the slot takes */
	u64 stacks, stacks_pending;
	u64 stack_early_reads; /* a handler looked inside a stack, or at a name, too early */
	u64 skipped_budget;
	u64 cpu_ns;
	u32 cpu_budget_ppm;
	u32 one_in; /* events that are handled now: 1 for all, 0 while it is disarmed */
	struct tc_gaps gaps;
	u64 in_flight_drops, unpaired; /* see runtime/globals/in_flight.h */
	u64 memory_max;
	u32 held_pid;	    /* or 0; see TC_CMD_SLOT_WATCH_PATHS */
	u32 late_processes; /* that went on without having been released */
	u64 seen;	    /* enum tc_seen */
	u32 is_memory_full; /* an allocation has failed at a limit, and nothing was freed since */
	u32 reserved;
};

/* What read(2) gives after TC_IOC_WATCH. Events for one subject merge; ask for its state. */
enum tc_event_type {
	TC_EVENT_MAPPED_OBJECT,	     /* it is new, or its flags have changed */
	TC_EVENT_MAPPED_OBJECT_GONE, /* nothing in the module refers to it; records in the rings may
				      */
	TC_EVENT_SLOT,		     /* its state has changed */
	TC_EVENT_STACKS,	     /* pending stacks of this slot have been finished */
};

struct tc_event {
	u32 type;
	u32 id;
};

/* An open device serves either as the one watcher, to which all that exists is announced... */
#define TC_IOC_WATCH _IO(0xb7, 0x70)
/* ...or for one slot's rings, by mmap(2) and poll(2). The argument is the slot. */
#define TC_IOC_RINGS _IO(0xb7, 0x71)
/*
 * Returns a read-only descriptor for the mapped object that is the argument, and may hang as long
 * as its file system does. For a file that is not bound, or is still mapped: that very file. For a
 * vDSO: its image. For a loaded module: its symbols, a line of "ADDRESS SIZE TYPE NAME" each, with
 * object-relative addresses and sizes in hex and nm's type letters.
 */
#define TC_IOC_OPEN_MAPPED_OBJECT _IO(0xb7, 0x72)
/*
 * Likewise, while a module is TC_MAPPED_OBJECT_HELD: the file that it is being loaded from, which
 * may lie anywhere. ENODATA if it came from memory.
 */
#define TC_IOC_OPEN_MODULE_FILE _IO(0xb7, 0x73)

#define TC_DUMP_WITH_STACKS 1U /* all of the slot's stacks follow the entries */

struct tc_dump_request {
	u32 slot;
	u32 flags;
	struct tc_global_set globals;
};

/*
 * Returns a read-only descriptor for a copy of globals, in the records of runtime/abi/dump.h.
 * It waits for a begin or end probe that is running.
 */
#define TC_IOC_DUMP _IOW(0xb7, 0x78, struct tc_dump_request)
