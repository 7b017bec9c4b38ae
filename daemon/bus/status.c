// SPDX-License-Identifier: GPL-2.0-or-later
/* The methods that describe traces, objects and the daemon, as dictionaries. */
#include "daemon/bus/server.h"

#include <sys/mman.h>

#include "base/printable.h"
#include "daemon/reconcile/managed_trace.h"
#include "daemon/host/kill_switch.h"
#include "lib/output/journal_sink.h"
#include "daemon/results/results.h"
#include "daemon/lifecycle/scope.h"

/* A reply being built. The first failure sticks. */
struct reply {
	sd_bus_message *message;
	int err;
};

static void note(struct reply *reply, int result)
{
	if (result < 0 && !reply->err)
		reply->err = result;
}

static struct reply reply_begin(sd_bus_message *call, const char *element)
{
	struct reply reply = { 0 };

	must_succeed(sd_bus_message_new_method_return(call, &reply.message));
	note(&reply, sd_bus_message_open_container(reply.message, 'a', element));
	return reply;
}

static int reply_send(struct reply *reply)
{
	note(reply, sd_bus_message_close_container(reply->message));
	if (!reply->err)
		note(reply, sd_bus_send(NULL, reply->message, NULL));
	sd_bus_message_unref(reply->message);
	return reply->err ?: 1;
}

static void put_number(struct reply *reply, const char *key, u64 value)
{
	note(reply, sd_bus_message_append(reply->message, "{sv}", key, "t", (uint64_t)value));
}

static void put_flag(struct reply *reply, const char *key, bool value)
{
	note(reply, sd_bus_message_append(reply->message, "{sv}", key, "b", value));
}

/* A path can hold any bytes, and D-Bus only UTF-8. */
static void put_text(struct reply *reply, const char *key, const char *value)
{
	AUTO(buffer_release) struct buffer escaped = { 0 };

	if (value)
		buffer_add_printable(&escaped, value, strlen(value), "\n\t");
	note(reply, sd_bus_message_append(reply->message, "{sv}", key, "s", buffer_text(&escaped)));
}

static void open_list(struct reply *reply, const char *key)
{
	note(reply, sd_bus_message_open_container(reply->message, 'e', "sv"));
	note(reply, sd_bus_message_append(reply->message, "s", key));
	note(reply, sd_bus_message_open_container(reply->message, 'v', "aa{sv}"));
	note(reply, sd_bus_message_open_container(reply->message, 'a', "a{sv}"));
}

static void close_list(struct reply *reply)
{
	for (int depth = 0; depth < 3; depth++)
		note(reply, sd_bus_message_close_container(reply->message));
}

static void put_gaps(struct reply *reply, const struct tc_gaps *gaps)
{
	open_list(reply, "Gaps");
	for (u64 i = gaps_first_kept(gaps); i < gaps->count; i++) {
		const struct tc_gap *gap = &gaps->latest[i % TC_KEPT_GAPS];

		note(reply, sd_bus_message_open_container(reply->message, 'a', "{sv}"));
		put_number(reply, "SinceUSec", gap->start_ns / 1000);
		put_number(reply, "UntilUSec", gap->end_ns / 1000);
		put_number(reply, "SampleOneIn", gap->one_in);
		note(reply, sd_bus_message_close_container(reply->message));
	}
	close_list(reply);
}

static void put_account(struct reply *reply, const struct tc_probe_stats *account)
{
	u64 events = account->handled;

	note(reply, sd_bus_message_open_container(reply->message, 'a', "{sv}"));
	put_text(reply, "Name", account->name);
	put_number(reply, "Handled", account->handled);
	for (u32 i = 0; i < TC_LOSS_COUNT; i++) {
		put_number(reply, loss_names[i].key, account->lost[i]);
		events += account->lost[i];
	}
	put_number(reply, "Events", events);
	put_number(reply, "Errors", account->errors);
	put_number(reply, "CPUNSec", account->cpu_ns);
	note(reply, sd_bus_message_close_container(reply->message));
}

static void put_accounts(struct reply *reply, const struct trace *trace)
{
	AUTO(buffer_release) struct buffer all = { 0 };

	if (!trace->has_slot || module_slot_accounts(trace->manager->module, trace->slot.id, &all))
		return;
	open_list(reply, "Probes");
	for (size_t i = 0; i < all.size / sizeof(struct tc_probe_stats); i++)
		put_account(reply, (const struct tc_probe_stats *)all.data + i);
	close_list(reply);
}

static void put_budget(struct reply *reply, const struct trace *trace)
{
	const struct tc_slot_info *slot = &trace->slot;

	put_text(reply, "Scope", trace_scope(trace));
	put_flag(reply, "Disarmed", slot->cpu_budget_ppm && !slot->one_in);
	put_number(reply, "CPUNSec", slot->cpu_ns);
	put_number(reply, "CPUBudgetPPM", slot->cpu_budget_ppm);
	put_number(reply, "SampleOneIn", slot->one_in ?: 1);
	put_number(reply, "SkippedBudget", slot->skipped_budget);
	put_number(reply, "SampledUSec", slot->gaps.sampled_ns / 1000);
	put_number(reply, "DisarmedUSec", slot->gaps.disarmed_ns / 1000);
	put_number(reply, "MemoryMax", trace->settings.memory_max ?: slot->memory_max);
	put_flag(reply, "MemoryFull", slot->is_memory_full);
	put_gaps(reply, &slot->gaps);
}

static void put_trace(struct reply *reply, struct trace *trace, bool with_probes)
{
	static const char *const states[] = {
		[TRACE_TRANSLATING] = "translating", [TRACE_LOADING] = "preparing",
		[TRACE_PREPARING] = "preparing",     [TRACE_PRELOADING] = "preparing",
		[TRACE_PREPARED] = "prepared",	     [TRACE_STARTING] = "prepared",
		[TRACE_RUNNING] = "running",	     [TRACE_STOPPING] = "stopping",
	};
	AUTO(freep) char *globals = with_probes ? results_global_names(trace) : NULL;
	const struct output_counters output = reader_counters(trace);
	const struct tc_slot_info *slot = &trace->slot;

	trace_refresh(trace);
	note(reply, sd_bus_message_open_container(reply->message, 'a', "{sv}"));
	put_text(reply, "Name", trace->name);
	put_text(reply, "State",
		 trace->state == TRACE_INACTIVE && trace->managed ?
			 managed_trace_state_name(trace->managed) :
		 scope_why_missing(trace) ? "waiting" :
		 states[trace->state]	  ?:
					    "stopping");
	put_text(reply, "Config", managed_trace_path(trace));
	put_text(reply, "ConfigProblem",
		 trace->managed ? trace->managed->problem ?: scope_why_missing(trace) : NULL);
	put_text(reply, "Script", trace->request.script_name);
	put_text(reply, "ScriptHash", trace->script_hash);
	put_text(reply, "User", trace->origin.user);
	put_text(reply, "Message",
		 trace->message		?:
			 trace->managed ? NULL :
					  scope_why_missing(trace));
	put_text(reply, "KernelUnwinder", kernel_unwinder_names[trace->options.kernel_unwinder]);
	put_flag(reply, "Background", trace->options.background);
	put_flag(reply, "Native", slot->is_native);
	put_number(reply, "Uid", trace->origin.uid);
	put_number(reply, "ClientPid", trace->origin.pid);
	put_number(reply, "TargetPid", trace_host_pid(trace, trace->request.target_pid));
	put_number(reply, "AttachedUSec", trace->origin.time_usec);
	put_number(reply, "Slot", slot->id);
	put_number(reply, "Sites", slot->sites);
	put_number(reply, "Hits", slot->hits);
	put_number(reply, "Errors", slot->errors);
	put_number(reply, "SkippedReentry", slot->skipped_reentry);
	put_number(reply, "SkippedLock", slot->skipped_lock);
	put_number(reply, "MissedReturns", slot->missed_returns);
	put_number(reply, "LostOutput", slot->lost_output);
	put_number(reply, "PoolFailures", slot->pool_failures);
	put_number(reply, "MemoryBytes", slot->memory);
	if (with_probes)
		put_text(reply, "Globals", globals);
	put_flag(reply, "Metrics", trace->settings.metrics);
	put_number(reply, "LogRate", trace->settings.log_rate ?: JOURNAL_DEFAULT_RATE);
	put_number(reply, "LogEntries", output.logged);
	put_number(reply, "LogFolded", output.folded);
	put_number(reply, "LogDropped", output.dropped);
	put_number(reply, "FlightRecorderBytes", trace->settings.flight_recorder);
	put_number(reply, "RecordedBytes", output.recorded_bytes);
	put_number(reply, "RecorderDiscarded", output.discarded);
	put_number(reply, "Stacks", slot->stacks);
	put_number(reply, "StacksPending", slot->stacks_pending);
	put_number(reply, "StacksSeenShort", slot->stack_early_reads);
	put_budget(reply, trace);
	if (with_probes)
		put_accounts(reply, trace);
	note(reply, sd_bus_message_close_container(reply->message));
}

int bus_list_traces(sd_bus_message *call, void *arg, sd_bus_error *error)
{
	struct manager *manager = arg;
	struct trace *trace;
	const char *name;
	int err = sd_bus_message_read(call, "s", &name);

	if (err < 0)
		return err;
	if (*name && !manager_find_trace(manager, name))
		return bus_no_such_trace(error, name);

	struct reply reply = reply_begin(call, "a{sv}");
	TAILQ_FOREACH(trace, &manager->traces, link)
		if (!trace->is_hidden && (!*name || !strcmp(trace->name, name)))
			put_trace(&reply, trace, *name);
	return reply_send(&reply);
}

static const char *mapped_object_state(const struct mapped_object *mapped)
{
	if (mapped->info.flags & TC_MAPPED_OBJECT_UNLOADED)
		return "unloaded";
	if (mapped->job)
		return "loading";
	if (mapped->bound_key.size)
		return "loaded";
	return mapped->problem ? "failed" : "waiting";
}

static void put_mapped_object(struct reply *reply, const struct mapped_object *mapped)
{
	static const char *const kinds[] = { "kernel", "module", "file", "vdso" };
	static const struct object none = { 0 };
	const struct object *object = mapped->object ?: &none;
	const char *const *texts = object->view.texts;
	struct tc_object_info in_module = { 0 };

	if (mapped->bound_key.size)
		module_object_get(mapped->set->module, &mapped->bound_key, &in_module);

	note(reply, sd_bus_message_open_container(reply->message, 'a', "{sv}"));
	put_text(reply, "Path", mapped->path);
	put_text(reply, "Kind",
		 mapped->info.kind < ARRAY_SIZE(kinds) ? kinds[mapped->info.kind] : "");
	put_text(reply, "State", mapped_object_state(mapped));
	put_text(reply, "Key", object->name);
	put_text(reply, "BuildId", object->view.build_id.size ? object->id : "");
	put_text(reply, "UnwindSource", texts[OBJECT_TEXT_CFI_SOURCE]);
	put_text(reply, "SymbolSource", texts[OBJECT_TEXT_SYMBOL_SOURCE]);
	put_text(reply, "LineSource", texts[OBJECT_TEXT_LINE_SOURCE]);
	put_text(reply, "Problem", mapped->problem ?: texts[OBJECT_TEXT_MISSING]);
	put_number(reply, "Place", mapped->info.id);
	put_number(reply, "Places", in_module.mapped_objects);
	put_number(reply, "UnwindBytes", in_module.table_size[TC_TABLE_UNWIND]);
	put_number(reply, "SymbolBytes", in_module.table_size[TC_TABLE_SYMBOLS]);
	put_number(reply, "LineBytes", in_module.table_size[TC_TABLE_LINES]);
	note(reply, sd_bus_message_close_container(reply->message));
}

typedef VEC(const struct mapped_object *) mapped_object_vec;

static void collect(void *value, void *mapped_objects)
{
	const struct mapped_object *mapped = value;

	if (!mapped->gone_ns)
		VEC_PUSH((mapped_object_vec *)mapped_objects, mapped);
}

static int compare_mapped_objects(const void *first, const void *second)
{
	const struct mapped_object *const *a = first, *const *b = second;

	return (int)(*a)->info.id - (int)(*b)->info.id;
}

/* Overlayfs shows other devices in /proc than the module sees, so the inode and name must do. */
static bool is_mapped(const struct mapped_object *mapped, const char *maps)
{
	const char *slash = strrchr(mapped->path, '/');
	AUTO(freep) char *inode = xasprintf(" %llu ", mapped->info.inode);

	if (!slash)
		return mapped->info.kind == TC_MAPPED_OBJECT_IS_VDSO && strstr(maps, mapped->path);
	for (const char *at = maps; (at = strstr(at, inode)); at++)
		if (memmem(at, strcspn(at, "\n"), slash, strlen(slash)))
			return true;
	return false;
}

/* maps is NULL for all of them. */
static int reply_with_objects(struct manager *manager, sd_bus_message *call, const char *maps)
{
	struct reply reply = reply_begin(call, "a{sv}");
	mapped_object_vec mapped_objects = { 0 };

	table_for_each(&manager->mapped_objects.by_id, collect, &mapped_objects);
	if (mapped_objects.count)
		qsort(mapped_objects.items, mapped_objects.count,
		      sizeof(const struct mapped_object *), compare_mapped_objects);
	VEC_FOR_EACH(mapped, &mapped_objects)
		if (!maps || is_mapped(*mapped, maps))
			put_mapped_object(&reply, *mapped);
	VEC_FREE(&mapped_objects);
	return reply_send(&reply);
}

struct query {
	struct manager *manager;
	sd_bus_message *call;
	u64 pid;
};

/* In a worker, since it waits for the process's mmap lock. */
static int read_maps(void *arg, struct worker *worker, struct error *error)
{
	const struct query *query = arg;
	AUTO(freep) char *path = xasprintf("/proc/%llu/maps", query->pid);
	AUTO(closep) int fd = opener_open(&direct_opener, path);
	AUTO(buffer_release) struct buffer maps = { 0 };
	int err = fd < 0 ? fd : buffer_read_fd(&maps, fd, 64U << 20);

	if (err)
		return err == -ENOENT ? -ESRCH : err;
	return worker_give_bytes(buffer_text(&maps), maps.size + 1, error);
}

static void on_maps(void *arg, struct job_result *result)
{
	AUTO(freep) struct query *query = arg;
	struct iovec maps;
	int err = result->code ?: job_map_result(result->fd, &maps);

	if (!err) {
		err = reply_with_objects(query->manager, query->call, maps.iov_base);
		munmap(maps.iov_base, maps.iov_len);
	}
	if (err < 0)
		sd_bus_reply_method_errnof(query->call, err, "cannot look at process %llu: %s",
					   query->pid, strerror(-err));
	sd_bus_message_unref(query->call);
}

int bus_list_objects(sd_bus_message *call, void *arg, sd_bus_error *error)
{
	static const struct job_type type = { "tracectl-maps", read_maps, NULL, on_maps };
	struct manager *manager = arg;
	uint64_t pid;
	int err = sd_bus_message_read(call, "t", &pid);

	if (err < 0)
		return err;
	if (!pid)
		return reply_with_objects(manager, call, NULL);

	struct query query = { manager, sd_bus_message_ref(call), pid };
	job_submit(&manager->workers, &type, xmemdup(&query, sizeof(query)), JOB_URGENT, 20);
	return 1;
}

int bus_get_status(sd_bus_message *call, void *arg, sd_bus_error *error)
{
	struct manager *manager = arg;
	const struct trace *trace;
	struct tc_info info;
	u64 traces = 0;
	int err = module_info(manager->module, &info);

	if (err)
		return err;
	TAILQ_FOREACH(trace, &manager->traces, link)
		traces += !trace->is_hidden;

	struct reply reply = reply_begin(call, "{sv}");
	put_text(&reply, "Version", TRACECTL_VERSION);
	put_text(&reply, "ArmingBlocked",
		 manager->is_disabled	      ? DISABLED_REASON :
		 emergency_stop_is_in_force() ? STOPPED_REASON :
						"");
	put_number(&reply, "Pid", getpid());
	put_number(&reply, "ProtocolVersion", info.protocol_version);
	put_number(&reply, "Traces", traces);
	put_number(&reply, "Objects", info.objects);
	put_number(&reply, "Places", info.mapped_objects);
	put_number(&reply, "TableBytes", info.table_bytes);
	put_number(&reply, "TableBytesMax", info.table_bytes_max);
	put_number(&reply, "MemoryBytes", info.memory);
	put_number(&reply, "MemoryMax", info.memory_max);
	put_number(&reply, "SkippedIdle", info.skipped_idle);
	put_number(&reply, "Workers", manager->workers.running_count);
	put_number(&reply, "Jobs", manager->workers.waiting_count);
	return reply_send(&reply);
}
