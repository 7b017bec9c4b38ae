/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The daemon's interface: D-Bus, peer to peer, on a socket that only root may use. There is no
 * broker, so messages have no destination. Dictionaries may gain keys; their values are only ever
 * of the types s, t and b, except where another is given.
 */
#pragma once

#include <stdint.h>

#define RUNTIME_FOLDER "/run/tracectl"
#define BUS_SOCKET_PATH RUNTIME_FOLDER "/private"
#define BUS_ADDRESS "unix:path=" BUS_SOCKET_PATH
/* While this file exists, no configured trace is armed. Reload() removes it. */
#define EMERGENCY_STOP_PATH RUNTIME_FOLDER "/stopped"
#define METRICS_FOLDER RUNTIME_FOLDER "/metrics"
#define METRICS_PATH METRICS_FOLDER "/tracectl.prom"
#define BUS_OBJECT "/org/tracectl/Manager"
#define BUS_INTERFACE "org.tracectl.Manager1"

#define BUS_ERROR_NO_SUCH_TRACE "org.tracectl.NoSuchTrace"
#define BUS_ERROR_TRACE_EXISTS "org.tracectl.TraceExists"

/*
 * Attach(ay request, h stream, a{sv} options) -> s name
 *
 * request is what translate_request_serialize() makes. lib/config/options.c lists the options; Name
 * takes letters, digits and "_.-@", and is "tracectl-PID" by default. stream is one end of an
 * AF_UNIX, SOCK_SEQPACKET pair. The call returns at once, and the rest comes as frames on it:
 *
 *	OPEN..., then PREPARED		the client calls Start()
 *	STARTED				the client releases its -c child, or leaves (background)
 *	SYSTEM..., then END
 *
 * STDOUT and STDERR may come at any time. So may END, which is always the last frame: a listing,
 * a -p pass or a failed translation has no PREPARED, and a script whose begin probe calls exit()
 * may have no STARTED. A trace is removed if its stream closes early: a foreground trace before
 * END, a background trace before STARTED. The daemon closes a background trace's after STARTED.
 */
#define BUS_ATTACH "Attach"

/* Start(s name): after PREPARED, runs the begin probes and arms. Returns at once. */
#define BUS_START "Start"
/* Stop(s name, b force): disarms and, unless forced, runs the end probes. Returns at once. */
#define BUS_STOP "Stop"
/* Detach(s name, b force): as Stop(), but returns when the trace is gone. "" is every trace. */
#define BUS_DETACH "Detach"

/*
 * Reload() -> aa{sv}: applies the config files, and returns when each trace has come as far as it
 * can. There is a dictionary for each that is configured or was removed.
 *
 * s: Name, State (of the wanted version: "running", "waiting", "failed", "held", "disabled",
 *    "exited", "detached", "removed"), Change ("started", "restarted", "removed" or ""), Problem
 * b: Running (some version is)
 */
#define BUS_RELOAD "Reload"
/* Release(s name) -> as Reload(): arms a trace that is held back. "" is every such trace. */
#define BUS_RELEASE "Release"
/* PrepareSwap(): saves the background traces that no config names, for Reload() to attach again. */
#define BUS_PREPARE_SWAP "PrepareSwap"

/*
 * ListTraces(s name) -> aa{sv}, sorted by name. "" is every trace.
 *
 * s: Name, Script (its file's name), ScriptHash (SHA-256), User, Message (the last error, or ""),
 *    State ("translating", "preparing", "prepared", "running", "stopping"), KernelUnwinder
 *    Config (its path, or ""), ConfigProblem (why what it says is not what runs, or "");
 *    State may also be "waiting", "failed", "held", "disabled" or "exited", with no slot.
 *    One that is "waiting" for its Scope has a slot
 * b: Background, Native (compiled by the JIT)
 * t: Uid, ClientPid, TargetPid, AttachedUSec (real time), Slot, Sites, Hits, Errors,
 * SkippedReentry, SkippedLock, MissedReturns, LostOutput, PoolFailures, MemoryBytes, Stacks,
 * StacksPending, StacksSeenShort
 *
 * Its limits, and what they have cost it:
 * s: Scope (a unit, a control group or "")
 * b: Disarmed (for now, over its budget), MemoryFull (it has reached a limit, and freed little)
 * t: CPUNSec, CPUBudgetPPM (0 for none), MemoryMax, SampleOneIn (now), SkippedBudget, SampledUSec,
 *    DisarmedUSec
 * aa{sv} Gaps, the latest times of sampling or disarming:
 *    t: SinceUSec, UntilUSec (0 while it lasts), SampleOneIn (at its thinnest; 0 for disarmed)
 * aa{sv} Probes, only if a name is given. Events is the sum of Handled and the five losses.
 *    s: Name
 *    t: Events, Handled, LostRing, LostReentry, LostLock, LostBudget, LostReturn, Errors, CPUNSec
 * About its output; the counters start again with each daemon:
 * s: Globals (their names, with spaces between; only if a name is given)
 * b: Metrics
 * t: LogRate, LogEntries, LogFolded, LogDropped, FlightRecorderBytes (0 for none), RecordedBytes,
 *    RecorderDiscarded (hits)
 */
#define BUS_LIST_TRACES "ListTraces"

/*
 * ListObjects(t pid) -> aa{sv}: one for each mapped object; with a pid other than 0, only its own.
 *
 * s: Path, Kind ("kernel", "module", "file", "vdso"), State ("waiting", "loading", "loaded",
 *    "failed", "unloaded"), Key, BuildId, UnwindSource, SymbolSource, LineSource,
 *    Problem (what is missing and why, or "")
 * t: Place (its id), Places (how many mapped objects share its tables), and the sizes of those in
 *    the module: UnwindBytes, SymbolBytes, LineBytes
 */
#define BUS_LIST_OBJECTS "ListObjects"

/*
 * GetStatus() -> a{sv}
 *
 * s: Version, ArmingBlocked (why configured traces are not armed, or "")
 * t: Pid, ProtocolVersion (the module's), Traces, Objects, Places, TableBytes, TableBytesMax,
 *    Workers (running), Jobs (waiting for one), SkippedIdle (events where RCU does not watch),
 *    MemoryBytes and MemoryMax (of all traces together)
 */
#define BUS_GET_STATUS "GetStatus"

/*
 * Dump(s name, s global, s format, s weight) -> h file, s warnings
 *
 * global is "" for all. format is "text", "json", "openmetrics", "folded" or "svg"; weight is "sum"
 * or "count". The file is to be read from offset 0, and each warning ends with a newline.
 */
#define BUS_DUMP "Dump"

/* A frame is one packet (base/packet.h): this header, and then its payload. */
struct stream_frame {
	uint32_t type;
	int32_t value;
};

#define STREAM_MAX_PAYLOAD (32U << 10)
/* With a number, in place of a path: asks a client in a PID namespace for that process's pidfd. */
#define STREAM_PIDFD "pidfd:"

enum stream_frame_type {
	/* To the client. Texts have no NUL at their end, and longer output takes several frames. */
	STREAM_STDOUT, /* the script's output */
	STREAM_STDERR, /* diagnostics, ready to print */
	STREAM_OPEN,   /* a path, for direct_opener; answer each, in order, with STREAM_OPENED */
	STREAM_PREPARED,
	STREAM_STARTED,
	STREAM_SYSTEM, /* a command for /bin/sh */
	STREAM_END,    /* value is the exit status, 0 or 1; the reason has come as STDERR */

	/* To the daemon. */
	STREAM_OPENED, /* value is 0 and the packet carries the descriptor, or a negative errno */

	STREAM_SWITCH_FILE, /* to the client: the script has called switch_file() */
};
