/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Turns the records in one trace's rings into text or journal entries. Hits come out in time
 * order, each in one piece. Nothing here blocks or needs an event loop: the host calls
 * output_drain() when the rings poll readable, when the time that it returned has come, and when
 * something has changed that made a callback return -EAGAIN or the sink say that it was full.
 */
#pragma once

#include "lib/output/sink.h"
#include "translator/bundle/bundle.h"

/* Each callback may be NULL. What it returns need last only until output_drain() returns. */
struct output_host {
	/* As in struct symbolizer. Output waits for as long as it returns -EAGAIN. */
	int (*find_object)(void *arg, u32 id, bool needs_lines, struct symbolizer_object *ret);
	/*
	 * Appends the whole of a pending stack, a struct tc_stack_data, to the empty buffer. With
	 * -EAGAIN, output waits for it; after any other error, it is printed as it stands.
	 */
	int (*finish_stack)(void *arg, u64 serial, struct buffer *ret);
	/* For sites that were added after the bundle's own: pp(), or NULL to ask the bundle. */
	const char *(*site_point)(void *arg, u32 site);
	/* Carries out a script's system(). Output printed before it has reached the sink. */
	void (*run_command)(void *arg, const char *command);
	void *arg;
	/* Carries out switch_file(), likewise. */
	void (*switch_file)(void *arg);
};

struct output_config {
	const struct bundle *bundle; /* outlives the output */
	void *rings;		     /* the writable mapping that runtime/abi/ring.h describes */
	u32 lanes, ring_size;
	struct output_host host;
	struct output_sink *sink; /* the output takes it over, even if output_new() fails */
	u64 flight_recorder;	  /* bytes of the latest hits to hold back; 0 for none */
	u64 report_memory;	  /* bytes of long reports that may wait for the sink */
	bool explain_unwind;
	bool marks_kernel_unwinder; /* --kernel-unwinder=dwarf: say where the table did not serve */
	bool names_as_stap;	    /* a frame's size and source path are as SystemTap has them */
	bool has_bare_stacks;	    /* frames alone, as stap prints them; a cut one is a warning */
	bool no_warnings;	    /* -w */
};

struct output_counters {
	u64 hits;      /* that printed something */
	u64 errors;    /* run-time errors among them */
	u64 damaged;   /* records, or stretches of a ring, that made no sense and were skipped */
	u64 discarded; /* hits that made way for newer ones in the flight recorder */
	u64 recorded_bytes; /* that it holds now */
	u64 logged;	    /* entries */
	u64 folded;	    /* stacks that the journal counted rather than repeated */
	u64 dropped;	    /* entries that the journal's rate limit, or a failure to log, cost */
};

struct output;

/* Reading starts at each ring's tail, so a new daemon goes on where the last one stopped. */
int output_new(const struct output_config *config, struct output **ret, struct error *error);
/* Writes out what the sink still holds, but reads no more. */
void output_free(struct output *output);

#define OUTPUT_NO_DEADLINE U64_MAX

/*
 * Passes a bounded amount of output to the sink and sets each ring's wake_at. Recent hits are left
 * for a moment, in case another lane has yet to publish an older one, unless writers_stopped says
 * that no handler is running. Returns when to call again at the latest, in nanoseconds of
 * CLOCK_MONOTONIC (possibly in the past), or OUTPUT_NO_DEADLINE.
 */
u64 output_drain(struct output *output, bool writers_stopped);

/* No more hits will come but those of end and error probes. */
void output_begin_shutdown(struct output *output);

/* Has the flight recorder write out what it holds, over the next drains, and keeps a copy. */
void output_begin_playback(struct output *output);
bool output_is_playing_back(const struct output *output);
/* The copy so far, for the caller to release. */
struct buffer output_take_playback(struct output *output);

/* True if all that has been published has reached the sink. */
bool output_is_empty(const struct output *output);

/*
 * The time of the oldest hit that has been published and has not reached the sink, or U64_MAX. A
 * mapped object that went before that time can be forgotten.
 */
u64 output_oldest_ns(struct output *output);

struct output_counters output_counters(const struct output *output);
