/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Runs a trace's translations, one at a time. The first makes the slot's bundle, and asks the owner
 * for each file. Later ones find the sites in a new build of a module or a program, and must give
 * the same image. They get the files that were kept, and a privileged worker opens the others.
 */
#pragma once

#include "daemon/trace/trace.h"

struct translation *translation_new(struct trace *trace);
void translation_free(struct translation *translation);

bool translation_is_running(const struct translation *translation);
void translation_cancel(struct translation *translation);

/* The first translation. It ends with trace_set_bundle(), or stops the trace. */
void translation_begin(struct translation *translation);
/* The answer to the owner's open_file(): a descriptor to keep, or a negative errno. */
void translation_file_opened(struct translation *translation, int fd);
/* True if it has waited for a second or more for the host to open one file. */
bool translation_is_blocked(const struct translation *translation);

/* The names of the files whose tables should be loaded before the start. */
const string_list *translation_preloads(const struct translation *translation);
/* After a failure: enum translate_lack, and what was at each path that the host was asked for. */
u32 translation_lacks(const struct translation *translation);
const path_state_list *translation_host_paths(const struct translation *translation);

/* What later translations have come to. */
struct retranslations {
	VEC(struct bundle *) bundles; /* the last few, the latest last */
	char *problem;		      /* why the latest gave no bundle; or NULL */
};

/*
 * True if a translation that began after this time has ended. Otherwise there will be one, and
 * after it the trace is woken and traces_changed() is called.
 */
bool translation_repeat(struct translation *translation, u64 after_ns);
const struct retranslations *translation_results(const struct translation *translation);

/* It gets a bundle and the version of each of its targets, for this call only; or a problem. */
typedef void translation_done(void *arg, const struct bundle *bundle,
			      const struct file_version *versions, const char *problem);

/* Translates with the files that this process sees. None may be running. pid is the host's. */
void translation_begin_for_process(struct translation *translation, u32 pid, translation_done *done,
				   void *arg);
