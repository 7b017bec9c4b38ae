// SPDX-License-Identifier: GPL-2.0-or-later
/* ListTraces() and GetStatus(). */
#include "daemon/bus/methods.h"
#include "daemon/bus/reply.h"
#include "daemon/host/kill_switch.h"
#include "daemon/lifecycle/reader.h"
#include "daemon/lifecycle/scope.h"
#include "daemon/reconcile/managed_trace.h"
#include "daemon/results/dump_source.h"
#include "lib/output/journal_sink.h"

static void put_gaps(struct reply *reply, const struct tc_gaps *gaps)
{
	reply_open_list(reply, "Gaps");
	for (u64 i = gaps_first_kept(gaps); i < gaps->count; i++) {
		const struct tc_gap *gap = &gaps->latest[i % TC_KEPT_GAPS];

		reply_open_dictionary(reply);
		reply_number(reply, "SinceUSec", gap->start_ns / 1000);
		reply_number(reply, "UntilUSec", gap->end_ns / 1000);
		reply_number(reply, "SampleOneIn", gap->one_in);
		reply_close_dictionary(reply);
	}
	reply_close_list(reply);
}

static void put_account(struct reply *reply, const struct tc_probe_stats *account)
{
	u64 events = account->handled;

	reply_open_dictionary(reply);
	reply_text(reply, "Name", account->name);
	reply_number(reply, "Handled", account->handled);
	for (u32 i = 0; i < TC_LOSS_COUNT; i++) {
		reply_number(reply, loss_names[i].key, account->lost[i]);
		events += account->lost[i];
	}
	reply_number(reply, "Events", events);
	reply_number(reply, "Errors", account->errors);
	reply_number(reply, "CPUNSec", account->cpu_ns);
	reply_close_dictionary(reply);
}

static void put_accounts(struct reply *reply, const struct trace *trace)
{
	AUTO(buffer_release) struct buffer all = { 0 };

	if (!trace->has_slot || module_slot_accounts(trace->set->module, trace->slot.id, &all))
		return;
	reply_open_list(reply, "Probes");
	for (size_t i = 0; i < all.size / sizeof(struct tc_probe_stats); i++)
		put_account(reply, (const struct tc_probe_stats *)all.data + i);
	reply_close_list(reply);
}

static void put_budget(struct reply *reply, const struct trace *trace)
{
	const struct tc_slot_info *slot = &trace->slot;

	reply_text(reply, "Scope", trace_scope(trace));
	reply_flag(reply, "Disarmed", slot->cpu_budget_ppm && !slot->one_in);
	reply_number(reply, "CPUNSec", slot->cpu_ns);
	reply_number(reply, "CPUBudgetPPM", slot->cpu_budget_ppm);
	reply_number(reply, "SampleOneIn", slot->one_in ?: 1);
	reply_number(reply, "SkippedBudget", slot->skipped_budget);
	reply_number(reply, "SampledUSec", slot->gaps.sampled_ns / 1000);
	reply_number(reply, "DisarmedUSec", slot->gaps.disarmed_ns / 1000);
	reply_number(reply, "MemoryMax", trace->spec->settings.memory_max ?: slot->memory_max);
	reply_flag(reply, "MemoryFull", slot->is_memory_full);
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
	AUTO(freep) char *globals = with_probes ? trace_global_names(trace) : NULL;
	const struct managed_trace *managed = managed_trace_of(trace);
	const struct output_counters output = reader_counters(trace);
	const struct tc_slot_info *slot = &trace->slot;

	trace_refresh(trace);
	reply_open_dictionary(reply);
	reply_text(reply, "Name", trace->name);
	reply_text(reply, "State",
		   trace->state == TRACE_INACTIVE && managed ? managed_trace_state_name(managed) :
		   scope_why_missing(trace)		     ? "waiting" :
		   states[trace->state]			     ?:
							       "stopping");
	reply_text(reply, "Config",
		   (managed ? managed->definition.path : NULL) ?: trace->spec->config_path);
	reply_text(reply, "ConfigProblem",
		   managed ? managed->problem ?: scope_why_missing(trace) : NULL);
	reply_text(reply, "Script", trace->spec->request.script_name);
	reply_text(reply, "ScriptHash", trace->spec->script_hash);
	reply_text(reply, "User", trace->spec->origin.user);
	reply_text(reply, "Message", trace->message ?: managed ? NULL : scope_why_missing(trace));
	reply_text(reply, "KernelUnwinder", kernel_unwinder_names[trace->spec->kernel_unwinder]);
	reply_flag(reply, "Background", trace->spec->options.background);
	reply_flag(reply, "Native", slot->is_native);
	reply_number(reply, "Uid", trace->spec->origin.uid);
	reply_number(reply, "ClientPid", trace->spec->origin.pid);
	reply_number(reply, "TargetPid",
		     client_pids_to_host(&trace->pids, trace->spec->request.target_pid));
	reply_number(reply, "AttachedUSec", trace->spec->origin.time_usec);
	reply_number(reply, "Slot", slot->id);
	reply_number(reply, "Sites", slot->sites);
	reply_number(reply, "Hits", slot->hits);
	reply_number(reply, "Errors", slot->errors);
	reply_number(reply, "SkippedReentry", slot->skipped_reentry);
	reply_number(reply, "SkippedLock", slot->skipped_lock);
	reply_number(reply, "MissedReturns", slot->missed_returns);
	reply_number(reply, "LostOutput", slot->lost_output);
	reply_number(reply, "PoolFailures", slot->pool_failures);
	reply_number(reply, "MemoryBytes", slot->memory);
	if (with_probes)
		reply_text(reply, "Globals", globals);
	reply_flag(reply, "Metrics", trace->spec->settings.metrics);
	reply_number(reply, "LogRate", trace->spec->settings.log_rate ?: JOURNAL_DEFAULT_RATE);
	reply_number(reply, "LogEntries", output.logged);
	reply_number(reply, "LogFolded", output.folded);
	reply_number(reply, "LogDropped", output.dropped);
	reply_number(reply, "FlightRecorderBytes", trace->spec->settings.flight_recorder);
	reply_number(reply, "RecordedBytes", output.recorded_bytes);
	reply_number(reply, "RecorderDiscarded", output.discarded);
	reply_number(reply, "Stacks", slot->stacks);
	reply_number(reply, "StacksPending", slot->stacks_pending);
	reply_number(reply, "StacksSeenShort", slot->stack_early_reads);
	put_budget(reply, trace);
	if (with_probes)
		put_accounts(reply, trace);
	reply_close_dictionary(reply);
}

int bus_list_traces(sd_bus_message *call, void *arg, sd_bus_error *error)
{
	struct trace_set *set = ((struct bus_server *)arg)->traces;
	struct trace *trace;
	const char *name;
	int err = sd_bus_message_read(call, "s", &name);

	if (err < 0)
		return err;
	if (*name && !trace_set_find(set, name))
		return bus_no_such_trace(error, name);

	struct reply reply = reply_begin(call, "a{sv}");
	TAILQ_FOREACH(trace, &set->traces, link)
		if (!trace->is_hidden && (!*name || !strcmp(trace->name, name)))
			put_trace(&reply, trace, *name);
	return reply_send(&reply);
}

int bus_get_status(sd_bus_message *call, void *arg, sd_bus_error *error)
{
	struct trace_set *set = ((struct bus_server *)arg)->traces;
	struct tc_info info;
	int err = module_info(set->module, &info);

	if (err)
		return err;

	struct reply reply = reply_begin(call, "{sv}");
	reply_text(&reply, "Version", TRACECTL_VERSION);
	reply_text(&reply, "ArmingBlocked",
		   kernel_command_line_disables_us() ? DISABLED_REASON :
		   emergency_stop_is_in_force()	     ? STOPPED_REASON :
						       "");
	reply_number(&reply, "Pid", getpid());
	reply_number(&reply, "ProtocolVersion", info.protocol_version);
	reply_number(&reply, "Traces", trace_set_count(set));
	reply_number(&reply, "Objects", info.objects);
	reply_number(&reply, "Places", info.mapped_objects);
	reply_number(&reply, "TableBytes", info.table_bytes);
	reply_number(&reply, "TableBytesMax", info.table_bytes_max);
	reply_number(&reply, "MemoryBytes", info.memory);
	reply_number(&reply, "MemoryMax", info.memory_max);
	reply_number(&reply, "SkippedIdle", info.skipped_idle);
	reply_number(&reply, "Workers", set->workers->running_count);
	reply_number(&reply, "Jobs", set->workers->waiting_count);
	return reply_send(&reply);
}
