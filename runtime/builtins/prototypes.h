/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The C side of host.def and core.def; include builtins.h for it. String arguments and results are
 * 8-aligned, and have room up to the next multiple of 8 after their NUL.
 */
#pragma once

#include "runtime/program.h"

struct tc_stack;

/* host.def */
s64 tc_builtin_pid(struct tc_context *);
s64 tc_builtin_tid(struct tc_context *);
s64 tc_builtin_ppid(struct tc_context *);
s64 tc_builtin_pgrp(struct tc_context *);
s64 tc_builtin_sid(struct tc_context *);
s64 tc_builtin_uid(struct tc_context *);
s64 tc_builtin_euid(struct tc_context *);
s64 tc_builtin_gid(struct tc_context *);
s64 tc_builtin_egid(struct tc_context *);
void tc_builtin_execname(struct tc_context *, char *);
void tc_builtin_pexecname(struct tc_context *, char *);
s64 tc_builtin_task_current(struct tc_context *);
s64 tc_builtin_pid2task(struct tc_context *, s64);
s64 tc_builtin_cpu(struct tc_context *);
s64 tc_builtin_target(struct tc_context *);
void tc_builtin_exit(struct tc_context *);
void tc_builtin_site_text(struct tc_context *, char *, s64);
s64 tc_builtin_user_mode(struct tc_context *);
s64 tc_builtin_is_return(struct tc_context *);
s64 tc_builtin_is_32bit(struct tc_context *);
s64 tc_builtin_addr(struct tc_context *);
s64 tc_builtin_uaddr(struct tc_context *);
s64 tc_builtin_register(struct tc_context *, s64);
s64 tc_builtin_user_register(struct tc_context *, s64);
s64 tc_builtin_vector_register(struct tc_context *, s64, s64);
s64 tc_builtin_trace_argument(struct tc_context *, s64);
s64 tc_builtin_site_base(struct tc_context *);
s64 tc_builtin_kernel_base(struct tc_context *);
void tc_builtin_entry_set(struct tc_context *, s64, s64);
s64 tc_builtin_entry_get(struct tc_context *, s64);
s64 tc_builtin_realtime_ns(struct tc_context *);
s64 tc_builtin_monotonic_ns(struct tc_context *);
s64 tc_builtin_get_cycles(struct tc_context *);
s64 tc_builtin_jiffies(struct tc_context *);
s64 tc_builtin_hz(struct tc_context *);
s64 tc_builtin_read_kernel(struct tc_context *, s64, s64);
s64 tc_builtin_read_user(struct tc_context *, s64, s64);
void tc_builtin_read_kernel_string(struct tc_context *, char *, s64, s64);
void tc_builtin_read_user_string(struct tc_context *, char *, s64, s64);
struct tc_stack *tc_builtin_kernel_stack(struct tc_context *);
struct tc_stack *tc_builtin_user_stack(struct tc_context *);
struct tc_stack *tc_builtin_task_stack(struct tc_context *, s64);
struct tc_stack *tc_builtin_kernel_stack_parse(struct tc_context *, const char *);
struct tc_stack *tc_builtin_user_stack_parse(struct tc_context *, const char *);
void tc_builtin_stack_print(struct tc_context *, struct tc_stack *, s64);
s64 tc_builtin_stack_address(struct tc_context *, struct tc_stack *, s64);
void tc_builtin_stack_hex(struct tc_context *, char *, struct tc_stack *);
void tc_builtin_kernel_stack_text(struct tc_context *, char *, struct tc_stack *, s64);
void tc_builtin_user_stack_text(struct tc_context *, char *, struct tc_stack *, s64);
void tc_builtin_kernel_name(struct tc_context *, char *, s64, s64);
void tc_builtin_user_name(struct tc_context *, char *, s64, s64);
void tc_builtin_kernel_source(struct tc_context *, char *, s64, s64);
void tc_builtin_user_source(struct tc_context *, char *, s64, s64);
void tc_builtin_kernel_stack_source(struct tc_context *, char *, struct tc_stack *);
void tc_builtin_user_stack_source(struct tc_context *, char *, struct tc_stack *);
s64 tc_builtin_exchange_begin(struct tc_context *);
void tc_builtin_value_get(struct tc_context *, char *);
void tc_builtin_value_set(struct tc_context *, const char *);
void tc_builtin_value_append(struct tc_context *, const char *);
void tc_builtin_write_kernel(struct tc_context *, s64, s64, s64);
void tc_builtin_write_user(struct tc_context *, s64, s64, s64);
void tc_builtin_write_kernel_string(struct tc_context *, s64, s64, const char *);
void tc_builtin_write_user_string(struct tc_context *, s64, s64, const char *);
void tc_builtin_set_register(struct tc_context *, s64, s64);
void tc_builtin_set_user_register(struct tc_context *, s64, s64);
void tc_builtin_set_verdict(struct tc_context *, s64);
void tc_builtin_raise(struct tc_context *, s64);
void tc_builtin_printk(struct tc_context *, s64, const char *);
void tc_builtin_ftrace(struct tc_context *, const char *);
void tc_builtin_panic(struct tc_context *, const char *);
void tc_builtin_delay_us(struct tc_context *, s64);
s64 tc_builtin_perf_count(struct tc_context *, const char *);
s64 tc_builtin_visited_number(struct tc_context *, s64);
void tc_builtin_visited_name(struct tc_context *, char *, s64);
s64 tc_builtin_module_address(struct tc_context *, s64, s64);
s64 tc_builtin_file_bias(struct tc_context *, s64, s64);
s64 tc_builtin_thread_pointer(struct tc_context *);
void tc_builtin_companion_set_long(struct tc_context *, s64, s64);
void tc_builtin_companion_set_string(struct tc_context *, s64, const char *);
void tc_builtin_companion_call(struct tc_context *, s64);
s64 tc_builtin_companion_long(struct tc_context *, s64);
void tc_builtin_companion_string(struct tc_context *, char *, s64);
s64 tc_builtin_companion_declined(struct tc_context *);

/* core.def */
void tc_builtin_error(struct tc_context *, const char *);
void tc_builtin_warn(struct tc_context *, const char *);
void tc_builtin_system(struct tc_context *, const char *);
s64 tc_builtin_strlen(struct tc_context *, const char *);
void tc_builtin_substr(struct tc_context *, char *, const char *, s64, s64);
s64 tc_builtin_stringat(struct tc_context *, const char *, s64);
s64 tc_builtin_strpos(struct tc_context *, const char *, const char *);
void tc_builtin_str_replace(struct tc_context *, char *, const char *, const char *, const char *);
s64 tc_builtin_strtol(struct tc_context *, const char *, s64);
void tc_builtin_text_strn(struct tc_context *, char *, const char *, s64, s64);
void tc_builtin_tokenize(struct tc_context *, char *, const char *, const char *);
void tc_builtin_matched(struct tc_context *, char *, s64);
s64 tc_builtin_ngroups(struct tc_context *);
void tc_builtin_ctime(struct tc_context *, char *, s64);
void tc_builtin_flight_recorder_dump(struct tc_context *context);
void tc_builtin_speculate(struct tc_context *, s64, const char *);
void tc_builtin_commit(struct tc_context *, s64);
void tc_builtin_discard(struct tc_context *, s64);
s64 tc_builtin_fp_add(struct tc_context *, s64, s64);
s64 tc_builtin_fp_sub(struct tc_context *, s64, s64);
s64 tc_builtin_fp_mul(struct tc_context *, s64, s64);
s64 tc_builtin_fp_div(struct tc_context *, s64, s64);
s64 tc_builtin_fp_rem(struct tc_context *, s64, s64);
s64 tc_builtin_fp_sqrt(struct tc_context *, s64);
s64 tc_builtin_fp_eq(struct tc_context *, s64, s64);
s64 tc_builtin_fp_le(struct tc_context *, s64, s64);
s64 tc_builtin_fp_lt(struct tc_context *, s64, s64);
s64 tc_builtin_long_to_fp(struct tc_context *, s64);
s64 tc_builtin_fp_to_long(struct tc_context *, s64, s64);
s64 tc_builtin_fp32_to_fp(struct tc_context *, s64);
s64 tc_builtin_fp_to_fp32(struct tc_context *, s64);
s64 tc_builtin_string_to_fp(struct tc_context *, const char *);
void tc_builtin_fp_to_string(struct tc_context *, char *, s64, s64);
void tc_builtin_abort(struct tc_context *);
s64 tc_builtin_randint(struct tc_context *, s64);
void tc_builtin_quote_kernel(struct tc_context *, char *, s64, s64, s64);
void tc_builtin_quote_user(struct tc_context *, char *, s64, s64, s64);
void tc_builtin_read_kernel_utf(struct tc_context *, char *, s64, s64);
void tc_builtin_read_user_utf(struct tc_context *, char *, s64, s64);
void tc_builtin_json_escape(struct tc_context *, char *, const char *, s64, s64);
void tc_builtin_switch_file(struct tc_context *);
