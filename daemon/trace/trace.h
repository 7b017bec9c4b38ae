/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * A trace: one script, from its request to the end of its output. Whatever happens to a trace only
 * sets a field and calls trace_wake(); on the next turn of the loop it then goes as far as it can.
 * So nothing is freed under a caller.
 */
#pragma once

#include "lib/config/settings.h"
#include "daemon/host/watches.h"
#include "daemon/manager.h"
#include "lib/output/output.h"
#include "daemon/trace/client_pids.h"
#include "translator/companion/kbuild_options.h"

enum trace_state {
	TRACE_INACTIVE, /* only stands, in lists, for a configured trace that is not armed */
	TRACE_TRANSLATING,
	TRACE_LOADING,	 /* waits for the kernel's tables and those of the modules that it probes */
	TRACE_PREPARING, /* waits for the slot */
	TRACE_PRELOADING, /* waits for the tables that its first hit will need */
	TRACE_PREPARED,	  /* waits for the client */
	TRACE_STARTING,
	TRACE_RUNNING,
	TRACE_STOPPING,
};

/* Beside the translate request; see bus_api.h. */
struct trace_options {
	bool background, check_only, explain_unwind, timing;
	bool preload_libraries, preload_modules;
	u32 kernel_unwinder;
	u64 ring_size;
	string_list preload;
	const char *library_path;
	struct kbuild_options kbuild;
	u64 timeout_ms; /* for a bundle file; a script has a probe instead */
};

/* Who attached it. */
struct trace_origin {
	const char *user;
	u32 uid, pid;
	u64 time_usec;
};

/* A file that the client opened for the translator. */
struct script_file {
	const char *name; /* as the translator asked for it */
	const char *path; /* absolute */
	int fd;		  /* or -1, if it is to be opened again by its path */

	/* For a file with probes in it, which follow.c keeps track of. */
	struct file_version version; /* zero until it is known */
	struct follower *follower;
};

/* What was at a path when the translator asked for it. */
struct path_state {
	const char *path;
	struct file_version version; /* zero if there was nothing */
	bool is_folder;
};

typedef VEC(struct path_state) path_state_list;

#define MAX_LOSS_COUNTERS 16

struct trace {
	TAILQ_ENTRY(trace) link;
	struct manager *manager;
	struct timer timer;
	enum trace_state state;
	bool waits_for_tables;

	struct arena arena; /* holds the texts and lists of all that follows */
	const char *name;
	const char *script_hash;
	struct translate_request request;
	struct trace_options options;
	struct trace_settings settings;
	struct trace_origin origin;
	struct client_pids pids;
	struct scope *scope;   /* or NULL */
	struct stream *stream; /* while it has a client */
	VEC(struct script_file *) files;
	VEC(const char *) preloads; /* names among the files */

	/* The first bundle is the slot's. Later ones have the same image, and other sites. */
	struct bundle *bundle;
	struct bundle *prebuilt; /* out of a bundle file, until its files have been checked */
	struct pending_companion *companion;
	struct translation *translation;
	VEC(struct bundle *) retranslations;	/* the latest last */
	u64 translated_ns;			/* when the last translation that has ended began */
	char *retranslation_problem;		/* why that one gave no bundle, or NULL */
	VEC(const char *) later_points;		/* of sites that the first bundle lacks */
	VEC(u32) probed_modules;		/* places that need no more sites; on the heap */
	struct arming *arming;			/* of a file that is followed */
	struct descendant *descendant;		/* of a descendant's files */
	struct file_version armed_versions[16]; /* the latest files that were given sites */
	u32 armed_count, late_processes_reported;

	bool has_slot, slot_has_changed, has_run;
	struct tc_slot_info slot;
	VEC(u32) awaited_objects;
	u64 preloading_since_ns;
	struct reader *reader;
	struct table warnings_given;
	string_list warnings;			/* the same, in order */
	u64 losses_reported[MAX_LOSS_COUNTERS]; /* in report.c's order */
	u64 gap_edges_reported;			/* starts and ends, of slot.gaps */

	/* For one that never had a client. */
	bool has_no_client;
	struct job *opening;
	u64 opening_since_ns;
	path_state_list requested_paths;
	u32 lacks; /* enum translate_missing */

	/* For one that was made from a config; see configured/configured.h. */
	struct {
		const char *path, *fingerprint; /* NULL otherwise */
	} config;
	struct managed_trace *managed; /* NULL once it is on its way out */
	bool is_hidden;		       /* another version is listed under its name, or will be */
	bool is_outdated;

	bool wants_stop, wants_force, has_failed, is_logged;
	bool failure_is_transient; /* another attempt to arm it may succeed */
	char *message;		   /* the last error, or NULL */
};

/* trace.c: the life cycle. */

/* Takes over the arena, which holds the name. */
struct trace *trace_new(struct manager *manager, struct arena *arena, const char *name);
/* Forgets the trace, and leaves its slot alone. */
void trace_free(struct trace *trace);
/* What the request points to is in the trace's arena. */
void trace_set_request(struct trace *trace, const struct translate_request *request);
/* The request, options and origin are set. Connects the client, and translates. */
int trace_attach(struct trace *trace, int stream_fd);
/* Returns false unless it was prepared, or is ending anyway. */
bool trace_start(struct trace *trace);
void trace_stop(struct trace *trace, bool force);
/* Says why, and stops it with exit status 1. */
PRINTF_LIKE(2, 3) void trace_fail(struct trace *trace, const char *format, ...);
/* Reads the slot's state and counters. */
void trace_refresh(struct trace *trace);

static inline void trace_wake(struct trace *trace)
{
	timer_fire_soon(&trace->timer);
}

/* True from when its slot has its first sites until it is told to stop. */
static inline bool trace_takes_sites(const struct trace *trace)
{
	return trace->has_slot && trace->bundle && !trace->wants_stop &&
	       trace->state != TRACE_STOPPING;
}

/* report.c: what the daemon says about a trace, to its client or else to the journal. */

PRINTF_LIKE(3, 4) void trace_log(struct trace *trace, int priority, const char *format, ...);
/* Gives each line of text that this trace has not been given yet. */
void trace_warn_once(struct trace *trace, const char *text);
/* The translator's. Its warnings count as given. */
void trace_pass_diagnostics(struct trace *trace, const char *text);
void trace_log_attached(struct trace *trace);
void trace_log_detached(struct trace *trace);
/* What has been lost since the last time, whichever daemon that was. */
void trace_report_losses(struct trace *trace);

/* budget.c: its limits. */

/* Sets the size of the rings, and gives the pool what they leave of MemoryMax. */
int budget_share_memory(const struct trace *trace, struct tc_slot_config *config,
			struct error *error);
/* Gives a new slot its CPU budget and its scope. */
int budget_confine(struct trace *trace, struct error *error);
/* Says when sampling or disarming has begun or ended: once, whichever daemon it is. */
void budget_report(struct trace *trace);
u64 gaps_first_kept(const struct tc_gaps *gaps);

/* tables.c: the tables that it needs. */

/* preloads is set if it is running and needs any. */
struct demand trace_demand(const struct trace *trace);
/* These two return false, and have the trace woken, while there is more to wait for. */
bool trace_kernel_is_ready(struct trace *trace);
bool trace_preloading_is_over(struct trace *trace);
void trace_begin_preloading(struct trace *trace);

/* reader.c: its rings. */

int reader_open(struct trace *trace, struct error *error);
void reader_close(struct trace *trace);
/* Takes one turn, and schedules the next. Returns true if the rings are empty. */
bool reader_drain(struct trace *trace);
u64 trace_oldest_record_ns(const struct trace *trace);
/* NULL, and zeros, while it has none. */
struct output *reader_output(const struct trace *trace);
struct output_counters reader_counters(const struct trace *trace);
/* The size of ring that its flight recorder needs; 0 without one. */
u64 reader_recorder_ring_size(const struct trace *trace);

/* translation.c */

/* Sets trace->bundle or stops the trace, and wakes it. */
void translation_begin(struct trace *trace);
/*
 * Returns true if a translation that began after this time has ended, whose outcome is the last of
 * the renewals, or retranslation_problem. Otherwise sees to it that there will be one.
 */
bool translation_repeat(struct trace *trace, u64 after_ns);
void translation_cancel(struct trace *trace);
/* The client's answer: a descriptor to keep, or a negative errno. */
void translation_file_opened(struct trace *trace, int fd);
struct script_file *trace_find_file(const struct trace *trace, const char *name);
/* Closes those that neither a site nor a later translation needs. */
void trace_close_spare_files(struct trace *trace);

/* unattended.c: in place of a client. */

/* Leads to translation_file_opened(). */
void host_files_open(struct trace *trace, const char *name);
void host_files_take_diagnostics(struct trace *trace, const char *text, bool has_failed);

/* sites.c: a bundle's sites as the module takes them. */

/* Gives the slot all that is not in a module. */
int sites_add_first(struct trace *trace, struct error *error);
int sites_add_module(struct trace *trace, const struct bundle *bundle, u32 target,
		     const struct mapped_object *mapped, struct error *error);
/* Appends those in one file. */
void sites_pack_file(struct trace *trace, const struct bundle *bundle, u32 target, int fd,
		     struct buffer *specs);
/* An index, or BUNDLE_NO_TARGET. */
u32 bundle_find_target(const struct bundle *bundle, enum bundle_target_kind kind, const char *name);

/* arrivals.c: probes in kernel modules, which come and go. */

int kernel_modules_subscribe(struct trace *trace, struct error *error);
/* Adds sites to the modules that are there. Returns false while one is still being worked on. */
bool kernel_modules_serve_trace(struct trace *trace);
/*
 * For all traces of the manager arg; then lets the modules go on loading that no trace is working
 * on.
 */
void kernel_modules_serve(void *arg);

/* follow.c: probes on a path, whose file may be replaced. */

void follow_begin(struct trace *trace);
void follow_advance(struct trace *trace);
void follow_end(struct trace *trace);
/* No worker is adding or dropping sites. */
bool follow_is_idle(const struct trace *trace);
void follow_note_armed(struct trace *trace, const struct file_version *version);

/* descendants.c: their own copies of the probed files. */

/* Once the slot has its first sites. */
int descendants_watch(struct trace *trace, struct error *error);
void descendants_advance(struct trace *trace);
void descendants_cancel(struct trace *trace);
/* The host's number of the process that a translation is for; or 0. */
u32 descendants_examined(const struct trace *trace);
/* That translation's outcome: a bundle and the version of each of its targets, or a problem. */
void descendants_take(struct trace *trace, const struct bundle *bundle,
		      const struct file_version *versions, const char *problem);

/* no_hits.c: for a trace that has ended well, before its slot is removed. */

void trace_warn_if_no_hits(struct trace *trace);

/* adoption.c: a background slot carries all that it takes to become a trace again. */

void trace_pack_metadata(struct trace *trace, struct buffer *to);
/* After a change. Does nothing for a foreground trace. */
void trace_save_metadata(struct trace *trace);
/* Makes a new trace the background trace that the metadata describes, but gives it no slot. */
int trace_unpack_metadata(struct trace *trace, const void *data, size_t size, struct error *error);
/* Likewise, but without its bundle: it is to be translated again. */
int trace_unpack_request(struct trace *trace, const void *data, size_t size, struct error *error);
void traces_recover(struct manager *manager);

/* swap.c */

void swap_restore_traces(struct manager *manager);
