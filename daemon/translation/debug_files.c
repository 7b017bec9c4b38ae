// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/translation/debug_files.h"

#define MAX_ASKED 256

/* False at the end. */
static bool take_id(struct iovec *wanted, struct build_id *ret)
{
	if (wanted->iov_len < sizeof(*ret))
		return false;
	memcpy(ret, wanted->iov_base, sizeof(*ret));
	wanted->iov_base = (char *)wanted->iov_base + sizeof(*ret);
	wanted->iov_len -= sizeof(*ret);
	return ret->size <= BUILD_ID_MAX;
}

static struct fetches *fetches_of(const struct trace *trace)
{
	return &trace->set->mapped_objects.fetches;
}

static void on_fetch_ended(void *arg)
{
	struct debug_files *files = arg;

	VEC_FOR_EACH(id, &files->asked) {
		const struct download *fetch = fetch_find(fetches_of(files->trace), id);

		if (fetch && fetch->is_pending)
			return;
	}
	fetches_unwatch(fetches_of(files->trace), &files->watcher);
	files->resume(files->arg);
}

static bool was_asked(const struct debug_files *files, const struct build_id *id)
{
	VEC_FOR_EACH(each, &files->asked) {
		if (build_id_equal(each, id))
			return true;
	}
	return false;
}

/*
 * A script that translates without a file may still lack inlined copies, so it waits too, unless
 * the server has just failed. A module that is being held waits only if it must.
 */
bool debug_files_await(struct debug_files *files, struct trace *trace, struct iovec wanted,
		       bool has_failed, void (*resume)(void *arg), void *arg)
{
	size_t asked_before = files->asked.count;
	struct build_id id;

	while (files->asked.count < MAX_ASKED && take_id(&wanted, &id)) {
		const struct download *fetch =
			was_asked(files, &id) ?
				NULL :
				fetch_request(&trace->set->mapped_objects, &id, has_failed);

		if (fetch && fetch->is_pending && (has_failed || !trace->bundle))
			VEC_PUSH(&files->asked, id);
	}
	if (files->asked.count == asked_before)
		return false;

	if (trace->spec->request.verbosity) {
		static const char note[] = "Fetching debug files from the debuginfod server.\n";

		trace_write(trace, TRACE_STDERR, note, strlen(note));
	}
	files->trace = trace;
	files->resume = resume;
	files->arg = arg;
	files->watcher = (struct fetch_watcher){ .ended = on_fetch_ended, .arg = files };
	fetches_watch(fetches_of(trace), &files->watcher);
	return true;
}

bool debug_files_report(struct trace *trace, struct iovec wanted)
{
	struct build_id id;

	while (take_id(&wanted, &id)) {
		const struct download *fetch = fetch_find(fetches_of(trace), &id);

		if (fetch && fetch->problem) {
			if (!trace->spec->request.no_warnings)
				trace_log(trace, LOG_WARNING, "%s", fetch->problem);
			return true;
		}
	}
	return false;
}

void debug_files_release(struct debug_files *files)
{
	if (files->trace)
		fetches_unwatch(fetches_of(files->trace), &files->watcher);
	VEC_FREE(&files->asked);
	*files = (struct debug_files){ 0 };
}
