# SPDX-License-Identifier: GPL-2.0-or-later
"""Every function of the library on ordinary and edge arguments; see function_calls.py."""

import struct
from dataclasses import replace
from itertools import product

from function_calls import (CALLER, DELETED, EVENTFD, FILE, MEMORY, MEMORY_END, PARENT, PIPE, ROOT,
                            SOCKET, SOCKET6, Call)

ONCE = [()]
NUMBERS = [0, 1, -1, 0x80, 0x8081, 0x81828384, 0x0102030405060788, -2**63]
BITS = [0, *(1 << bit for bit in range(32)), 3, -1]
TEXTS = ["", "plain", 'a"b\\c\'d', "\a\b\t\n\v\f\r\x1b\x7f", "\x011\x01a", "é€😀", b"\xff\xc3(\x80",
         "x" * 600, "\n" * 300]
UNMAPPED = [0, 8, MEMORY_END, -1]
STRINGS = [*((MEMORY, text) for text in TEXTS), *UNMAPPED, MEMORY_END - 3]
INTEGERS = [(MEMORY, bytes(range(1, 9))), (MEMORY + 1, bytes(range(0xf1, 0xfa))), 0]
PIDS = [CALLER, PARENT, 3999999, -1]
FILES = [FILE, DELETED, ROOT, EVENTFD]


def calls(text, names="", arguments=ONCE, event="user", varies=""):
    """One call for each of the names, which stands for the F in the text."""
    return [Call(text.replace("F(", f"{name}(") if name else text, list(arguments), event, varies)
            for name in names.split() or [""]]


def span(first, last):
    return range(first, last + 1)


def doubles(*values):
    return [struct.unpack("q", struct.pack("d", value))[0] for value in values]


def wide(bits):
    texts = ["", "plain", 'é€😀"\n', "x" * 150, "\ud800a", "\udc00"]
    return [*((MEMORY, text.encode(f"utf-{bits}-le", "surrogatepass")) for text in texts),
            (MEMORY, b"\0\0\x11\0"), 0, 8]


DOUBLES = doubles(0.0, -0.0, 1.5, -2.5, 0.1, 123456.789, 1e18, 1e300, 5e-324, float("inf"),
                  float("nan"))
PAIRS = list(product(doubles(0.0, -2.5, 0.1, float("inf"), float("nan")), doubles(0.0, 0.75)))
SIZES = [0, 1, 999, 1000, 1023, 1024, 1536, 10239, 10240, 102399, 102400, 1023999, 1048575, 2**20,
         2**30 - 1, 2**30, 2**40, 2**50, -1, -2048]
DURATIONS = [0, 1, 999, 1000, 61001, 3600000, 61000000001, 2**62, -1, -61001]
ERRORS = [0, -2, 2, 41, 58, *span(129, 135), *span(511, 532), -4095, -4096, 5000, -2**63]
LIMITS = "as core cpu data fsize locks memlock msgqueue nice nofile nproc rss rtprio rttime " \
         "sigpending stack".split()
CUTS = [*product(["abcdefgh"], span(-1, 13)), *product(["a\nb\x01c\"é€"], span(5, 24))]
PARTS = [(MEMORY, text, length) for text in ("abcdefgh", "a\nb\x01é")
         for length in (-1, 0, 1, 2, 5, 6, 7, 8, 9, 600)] + [
    (MEMORY, "x" * 600, 511), (MEMORY, "x" * 600, 600), (0, 4), (8, 4), (0, 0)]
CUT_PARTS = [(MEMORY, "abc\0e\ngé", length, longest) for length in (0, 2, 3, 9, -1)
             for longest in (-1, 0, 1, 5, 6, 7, 8, 12, 40)] + [
    (MEMORY, "abcdefghijkl", 8, 10), (MEMORY, "abcdefghijkl", 8, 13), (MEMORY, "abcdefghijkl", 8,
                                                                       99),
    (MEMORY, "x" * 600, 600, 600), (0, 4, 20), (8, 4, 20), (0, 0, 20)]
BYTE_COUNTS = "char short int long"
WIDTHS = f"{BYTE_COUNTS} ushort ulong int8 uint8 int16 uint16 int32 uint32 int64 uint64".split()

NUMBER_CALLS = [
    *calls("F(a)", "htons htonl htonll ntohs ntohl ntohll big_endian2 big_endian4 big_endian8 "
           "little_endian2 little_endian4 little_endian8 __short __ushort __int32 __uint32 __long "
           "__ulong _stp_sign_extend8 _stp_sign_extend16 _stp_sign_extend32 MAJOR MINOR "
           "usrdev2kerndev ip_ntop cputime_to_msecs cputime_to_usecs bio_rw_num bio_rw_str "
           "rcu_dereference @ulong_cast", NUMBERS),
    *calls("MKDEV(a, b)", "", [(8, 1), (0, 0), (4096, 2**20), (-1, -1)]),
    *calls("F(a)", "WEXITSTATUS WIFEXITED WTERMSIG", [0, 9, 0x8b, 0x300, 0x137f, 0xffff, -1]),
    *calls("F(a)", "bytes_to_string pages_to_string", SIZES),
    *calls("F(a)", "msecs_to_string usecs_to_string nsecs_to_string cputime_to_string", DURATIONS),
    *calls("F(a)", "ctime tz_ctime", [0, -1, 951782400, 2**31 - 1, 2**31, -2**31, -2**31 - 1]),
    *calls("F()", "tz_gmtoff tz_name HZ mem_page_size AF_INET AF_INET6 arch_bytes uarch_bytes "
           "remote_id remote_uri stack_size target"),
    *calls("@MAXSTRINGLEN"),
    *calls("randint(a)", "", [0, 1, -1, 2**20 + 1]),
    *calls("F()", "gettimeofday_s gettimeofday_ms gettimeofday_us gettimeofday_ns local_clock_s "
           "local_clock_ms local_clock_us local_clock_ns ktime_get_ns get_cycles jiffies cpu "
           "stp_pid sprint_loadavg qs_time __indent_timestamp", varies="run"),
    *calls("qs_time() * 100 / gettimeofday_us(), __indent_timestamp() * 100 / gettimeofday_us()",
           varies="run"),
    *calls("F(a)", "cpu_clock_s cpu_clock_ms cpu_clock_us cpu_clock_ns", [0], varies="run"),
    *calls("get_loadavg_index(a)", "", span(-1, 3), varies="run"),
    *calls("strlen(ctime())"),
    *calls("F(a, b)", "fp_add fp_sub fp_mul fp_div fp_rem fp_eq fp_le fp_lt", PAIRS),
    *calls("fp_sqrt(a)", "", DOUBLES),
    *calls("long_to_fp(a)", "", NUMBERS),
    *calls("fp32_to_fp64(a)", "", [0, 1, 0x3fc00000, 0xff800000, 0x7fc00001, -1]),
    *calls("fp_to_long(a, b, 0)", "", [*product(doubles(2.5, -2.5, 3.7), span(0, 6)),
                                       *product(DOUBLES, [0])]),
    *calls("fp_to_string(a, b)", "", [*product(DOUBLES, [3]),
                                      *product(doubles(2.5, 0.999, -0.05), (-1, 0, 1, 2, 20))]),
    *calls("string_to_fp(s)", "", ["0", "1.5", "-0.1", "+2", "1e3", "1.5E-2", ".5", "5.", "", "x",
                                   "1x", " 1", "inf", "nan", "123456.789"]),
]

STRING_CALLS = [
    *calls("F(s)", "strlen text_str string_quoted", TEXTS),
    *calls("isdigit(s)", "", ["", "1", "1a", "a1", "-1"]),
    *calls("text_strn(s, a, 0)", "", CUTS),
    *calls("text_strn(s, a, 1)", "", CUTS),
    *calls("substr(s, a, b)", "", product(["abcdef"], (-1, 0, 2, 6, 7), (-1, 0, 2, 600, 2**32))),
    *calls("stringat(s, a)", "", [*product(["aé"], span(-1, 4)), ("", 0)]),
    *calls("F(s, t)", "strpos isinstr", product(["abcabc", ""], ["", "ca", "x", "abcabcd"])),
    *calls("str_replace(s, t, u)", "", [("aaa", "a", "bb"), ("aaa", "aa", ""), ("abc", "", "x"),
                                        ("", "a", "b"), ("a" * 300, "a", "bc")]),
    *calls("strtol(s, a)", "", [*product(["10", "-0x1F", "017", "z"], (-1, 0, 1, 2, 10, 16, 36,
                                                                       37)),
                                *product(["", " 1", "+1", "--1", "0x", "9" * 20], (10, 16))]),
    *calls('for (x = tokenize(s, t); x != ""; x = tokenize("", t)) print(x, "|");', "",
           [("a b  c", " "), (",a,;b,", ",;"), ("abc", ""), ("", ","), (",,", ",")]),
    *calls('print(tokenize(s, t), "|"); print(tokenize(u), "|"); print(tokenize(u));', "",
           [("a,b c,d", ",", " "), ("a", ",", ",")]),
    *calls('if (s =~ "(a+)(x)?(b*)") print("yes "); print(matched(a));', "",
           [*product(["caab"], span(-1, 4)), ("c", 0)]),
    *calls('if (s =~ "(a+)(x)?(b*)") print("yes "); print(ngroups(), matched_str());', "",
           ["caab", "c"]),
    *calls("print_char(a);", "", [65, 0x142]),
    *calls("log(s);", "", ["", "a", "a\n", "a\n\n"]),
    *calls("F(s);", "error warn", ["", "a"]),
    *calls("assert(a);", "", [0, 1]),
    *calls("assert(a, s);", "", [(0, "why"), (2, "why")]),
    *calls("F();", "ansi_clear_screen ansi_cursor_hide ansi_cursor_show ansi_cursor_save "
           "ansi_cursor_restore ansi_new_line ansi_reset_color"),
    *calls("ansi_set_color(31);"),
    *calls("F(31, 42);", "ansi_set_color ansi_set_color2 ansi_cursor_move"),
    *calls("F(31, 42, 1);", "ansi_set_color ansi_set_color3"),
    *calls("stp_print_binary(a, 0x41, 0x4242, 0x43, 0x44);", "", span(0, 4)),
    *calls("F(a)", "thread_indent_depth indent_depth", [(1, "in"), (1, "again"), 0, 3, -3,
                                                        (-1, "out"), -1, (-1, "below"), (1,
                                                                                         "back")]),
    *calls('x = F(a); print(substr(x, 6, 99), "|");', "thread_indent indent",
           [(1, "in"), (1, "again"), 0, 3, -3, (-1, "out"), -1, (-1, "below"), (1, "back")]),
    *calls('i = speculation(); j = speculation(); speculate(i, "a"); speculate(j, "b"); '
           'speculate(i, "c"); discard(j); commit(j); commit(i); commit(i); print(i, j);'),
    *calls("start_stopwatch(s); stop_stopwatch(s); print(read_stopwatch_s(s)); "
           "delete_stopwatch(s);", "", ["w"]),
    *calls("F(s)", "read_stopwatch_ms read_stopwatch_us read_stopwatch_ns", ["none"]),
    *calls("stop_stopwatch(s); print(read_stopwatch_ns(s));", "", ["never started"]),
    *calls("qsq_start(s); qs_wait(s); udelay(50); qs_run(s); udelay(50); qs_done(s); qsq_print(s);",
           "", ["q"], varies="run"),
    *calls("F(s, 0)", "qsq_blocked qsq_service_time qsq_throughput qsq_utilization "
           "qsq_wait_queue_length qsq_wait_time", ["q", "none"]),
]

NAME_CALLS = [
    *calls("errno_str(a)", "", [*span(1, 128), *ERRORS[:2], *ERRORS[5:]]),
    *calls("errno_p(a)", "", ERRORS),
    *calls("return_str(a, b)", "", product(span(0, 4), (0, 255, -2, -41, -600, -4095, -4096))),
    *calls("signal_str(a)", "", span(-1, 65)),
    *calls("sigset_mask_str(a)", "", [0, 1, 0x4202, 1 << 31, 1 << 33, 2**63, -1, -2]),
    *calls("F(a)", "sa_flags_str irqflags_str msg_flags_num2str", BITS),
    *calls("sock_flags_num2str(a)", "", [*BITS[:9], 0x1f, -1]),
    *calls("sa_handler_str(a)", "", [0, 1, -1, 2, 0x1234]),
    *calls("sock_fam_num2str(a)", "", span(-1, 47)),
    *calls("sock_prot_num2str(a)", "", [*span(-1, 145), *span(252, 256), 262]),
    *calls("F(a)", "sock_state_num2str sock_type_num2str describe_data_direction "
           "describe_device_state tcp_sockstate_str nfs3_cmode nfs4_ctype", span(-1, 13)),
    *calls("ftype(a)", "", [*span(-1, 10), *(kind << 12 for kind in span(1, 12))]),
    *calls("sock_fam_str2num(s)", "", ["UNSPEC", "LOCAL", "UNIX", "INET", "INET6", "NETLINK",
                                       "VSOCK", "XDP", "inet", ""]),
    *calls("sock_prot_str2num(s)", "", ["IP", "ICMP", "TCP", "UDP", "IPV6", "SCTP", "RAW", "",
                                        "OSPF", "AX.25"]),
    *calls("sock_state_str2num(s)", "", ["FREE", "CONNECTED", "DISCONNECTING", ""]),
    *calls("sock_type_str2num(s)", "", ["STREAM", "DGRAM", "DCCP", "PACKET", ""]),
    *calls("tcp_sockopt_str(a)", "", span(-1, 40)),
    *calls("tcp_ipv6_sockopt_str(a)", "", span(-1, 80)),
    *calls("nfsderror(htonl(a))", "", [*span(0, 72), *span(10000, 10097), 30000, 30001, 99]),
    *calls("nfsderror(a)", "", [2, 10001, -1]),
    *calls("rlimit_from_str(s)", "", [*(f"RLIMIT_{name.upper()}" for name in LIMITS), "NOFILE",
                                      ""]),
    *calls("syscall_name(a)", "", [0, 59, 435, 450, 400, 9999, -1]),
    *calls("syscall_num(s)", "", ["read", "clone3", "nothing", ""]),
    *calls("vm_fault_contains(a, b)", "", product((0, 1, 2, 4, 0x10, 0x40, 0x100, 0x200),
                                                  span(0, 7))),
    *calls('printd(" ", VM_FAULT_OOM, VM_FAULT_SIGBUS, VM_FAULT_MINOR, VM_FAULT_MAJOR, '
           "VM_FAULT_NOPAGE, VM_FAULT_LOCKED, VM_FAULT_ERROR, BIO_READ, BIO_WRITE, NULL, argc, "
           "argv_1, syscall_string_trunc);"),
]

MEMORY_CALLS = [
    *calls("F(a)", " ".join(f"user_{width} user_{width}_error" for width in WIDTHS), INTEGERS),
    *calls("F(a)", " ".join(f"user_{width}_warn" for width in WIDTHS[:6]), INTEGERS),
    *calls("F(p)", "kernel_char kernel_short kernel_int kernel_long kernel_pointer atomic_read "
           "atomic_long_read", INTEGERS, "kernel"),
    *calls("kernel_long(a)", "", [MEMORY]),
    *calls("user_long_error(k)", event="kernel"),
    *calls("F(a)", "user_string user_string_quoted kernel_or_user_string_quoted", STRINGS),
    *calls("F(a)", "user_string_nofault user_string_warn", [STRINGS[1], *STRINGS[-5:]]),
    *calls('F(a, "none")', "user_string user_string2 user_string_warn user_string2_warn",
           [STRINGS[1], *STRINGS[-5:]]),
    *calls("F(a, b)", "user_string_n user_string_n_quoted",
           [*PARTS, *((MEMORY_END - 3, length) for length in (2, 3, 4))]),
    *calls("F(a, b)", "user_string_n_nofault user_string_n_warn", [PARTS[3], (0, 4), (8, 4)]),
    *calls('F(a, b, "none")', "user_string_n user_string_n2 user_string_n_warn user_string2_n_warn",
           [PARTS[3], (0, 4), (8, 4)]),
    *calls("F(a, b, c)", "user_string_n_quoted user_buffer_quoted", CUT_PARTS),
    *calls("F(a, b, c)", "user_string_n2_quoted user_buffer_quoted_error", CUT_PARTS[-7:]),
    *calls("F(p)", "kernel_string kernel_string_quoted kernel_or_user_string_quoted",
           [*STRINGS[:-5], 0, 8], "kernel"),
    *calls('F(p, "none")', "kernel_string kernel_string2", [STRINGS[1], 0, 8], "kernel"),
    *calls("F(p, b)", "kernel_string_n kernel_buffer_quoted", PARTS, "kernel"),
    *calls("kernel_buffer_quoted(p, b, c)", "", CUT_PARTS, "kernel"),
    *calls("kernel_buffer_quoted_error(p, b, c)", "", CUT_PARTS[-7:], "kernel"),
    *(call for bits in (16, 32) for call in (
        *calls("F(a)", f"user_string_utf{bits} user_string_quoted_utf{bits} "
               f"kernel_or_user_string_quoted_utf{bits}", wide(bits)),
        *calls('F(a, "none")', f"user_string_utf{bits} user_string2_utf{bits}",
               [wide(bits)[1], 0]),
        *calls("F(p)", f"kernel_string_utf{bits} kernel_string_quoted_utf{bits}", wide(bits),
               "kernel"),
        *calls('F(p, "none")', f"kernel_string_utf{bits} kernel_string2_utf{bits}",
               [wide(bits)[1], 0], "kernel"))),
    *calls(f"F(a, 0x1122334455667788); print(user_int64({MEMORY}));",
           "set_user_char set_user_short set_user_int set_user_long set_user_pointer", [MEMORY, 0]),
    # SystemTap crashes the kernel if it is to write to a bad address, or a negative length.
    *calls("F(p, 0x1122334455667788); print(kernel_long(k));", "set_kernel_char set_kernel_short "
           "set_kernel_int set_kernel_long set_kernel_pointer", [MEMORY], "kernel"),
    *calls(f'F(a, "abc"); print(user_buffer_quoted({MEMORY}, 6, 99));',
           "set_user_string set_user_string_arg", [(MEMORY, "......"), 0]),
    *calls(f'set_user_string_n(a, b, "abc"); print(user_buffer_quoted({MEMORY}, 6, 99));', "",
           product([MEMORY], ["......"], span(0, 5))),
    *calls('set_kernel_string(p, "abc"); print(kernel_buffer_quoted(k, 6));', "",
           [(MEMORY, "......")], "kernel"),
    *calls('set_kernel_string_n(p, b, "abc"); print(kernel_buffer_quoted(k, 6));', "",
           product([MEMORY], ["......"], span(0, 5)), "kernel"),
    *calls("addr_to_node(p)", "", [MEMORY], "kernel"),
    *calls("F(a);", "mdelay udelay", [0, 1]),
]

TASK_FUNCTIONS = ("task_pid task_tid task_execname task_state task_uid task_euid task_gid "
                  "task_egid task_prio task_nice task_ns_pid task_ns_tid task_ns_uid task_ns_euid "
                  "task_ns_gid task_ns_egid task_max_file_handles task_open_file_handles pstrace")
TASK_CALLS = [
    *calls("F()", "pid tid ppid pgrp sid uid euid gid egid execname pexecname ns_pid ns_tid "
           "ns_ppid ns_pgrp ns_sid ns_uid ns_euid ns_gid ns_egid is_myproc cmdline_str"),
    *calls("F(a ? @me : 0)", TASK_FUNCTIONS, [1]),
    *calls("F(a ? @me : 0)", "task_pid task_execname task_uid task_prio task_max_file_handles",
           [0]),
    *calls("F(@me)", " ".join(f"task_rlimit_{name}" for name in LIMITS)),
    *calls("task_rlimit(@me, s)", "", ["RLIMIT_NOFILE", "nothing"]),
    *calls("task_pid(task_parent(@me))"),
    *calls("task_cpu(@me) == cpu()"),
    *calls("@task(@me)->tgid, @mm(@task(@me)->mm)->owner->pid"),
    *calls("container_of_task_rcu(&@task(@me)->rcu) == @me"),
    *calls("task_ancestry(@me, 0)"),
    *calls("task_ancestry(@me, 1)", varies="run"),
    *calls("pstrace(pid2task(a))", "", [PARENT, 1, 2]),
    *calls("pid2task(a) != 0", "", [*PIDS, 0]),
    *calls("pid2execname(a)", "", [*PIDS, 0]),
    *calls("target_set_pid(a)", "", [CALLER, 0]),
    *calls("target_set_report();"),
    *calls("is_sig_blocked(@me, a)", "", [1, 10, 11, 40, 64]),
    *calls("cmdline_arg(a)", "", span(-1, 5)),
    *calls('cmdline_args(a, b, ",")', "", product((-1, 0, 1, 2, 4, 5), (-1, 0, 1, 3, 9))),
    *calls("env_var(s)", "", ["HOME", "HOM", "EMPTY", "A", "A=b", "", "nothing"]),
    *calls("F()", "task_utime task_stime task_time_string proc_mem_size proc_mem_rss proc_mem_shr "
           "proc_mem_txt proc_mem_data", varies="run"),
    *calls("F(a) > 0", "task_start_time task_stime task_stime_tid proc_mem_size proc_mem_size_pid "
           "proc_mem_rss proc_mem_rss_pid proc_mem_shr proc_mem_shr_pid proc_mem_txt "
           "proc_mem_txt_pid proc_mem_data proc_mem_data_pid", [CALLER, 3999999]),
    *calls("F(a) == task_utime()", "task_utime task_utime_tid", [CALLER]),
    *calls("task_start_time(tid()) - @task(@me)->start_time, "
           "task_start_time(tid()) == @task(@me)->start_boottime", varies="run"),
    *calls("task_time_string_tid(a)", "", [3999999]),
    *calls("F(a)", "proc_mem_string proc_mem_string_pid", [2, 3999999]),
    *calls('printd(" ", proc_mem_size(), proc_mem_txt(), proc_mem_data());', varies="build"),
    *calls('printd(" ", proc_mem_rss() - proc_mem_shr() - @task(@me)->mm->rss_stat->count[1]->'
           "counter, proc_mem_shr() - @task(@me)->mm->rss_stat->count[0]->counter, "
           "proc_mem_string() == proc_mem_string(pid()));"),
]

FILE_CALLS = [
    *calls("task_fd_lookup(@me, a) != 0", "", [FILE, 30, 9999, -1]),
    *calls("F(@file_of(a)->f_path->dentry)", "d_name reverse_path_walk", [*FILES, PIPE]),
    *calls("F(@file_of(a)->f_inode)", "inode_name", FILES),
    *calls("F(&@file_of(a)->f_path)", "fullpath_struct_path d_path fullpath_struct_nameidata",
           FILES),
    *calls("fullpath_struct_file(@me, task_fd_lookup(@me, a))", "", FILES),
    *calls("fullpath_struct_file(@me, task_fd_lookup(@me, a))", "", [PIPE, SOCKET], varies="run"),
    *calls("task_dentry_path(@me, @file_of(a)->f_path->dentry, @file_of(a)->f_path->mnt)", "",
           FILES),
    *calls("F(0)", "d_name reverse_path_walk inode_name fullpath_struct_path d_path "
           "bdevname get_netdev_name __file_dev __file_ino __file_inode __file_maxbytes "
           "__file_filename real_mount"),
    *calls("fullpath_struct_path(task_cwd_path(@me))"),
    *calls("__file_filename(current_exe_file())"),
    *calls('d_name(@cast(real_mount(@file_of(a)->f_path->mnt), "mount", "kernel")->mnt_mountpoint)',
           "", [FILE]),
    *calls("F(task_fd_lookup(@me, a))", "__file_dev __file_ino __file_maxbytes", [FILE],
           varies="build"),
    *calls("__file_inode(task_fd_lookup(@me, a)) == @file_of(a)->f_inode", "", [FILE]),
    *calls("bdevname(@file_of(a)->f_inode->i_sb->s_bdev)", "", [FILE, ROOT], varies="build"),
    *calls("__find_bdevname(a, 0)", "", [0, 77]),
    *calls('set_kernel_string(@cast(k, "gendisk", "kernel")->disk_name, t); '
           "print(disk_name(k, a));", "", product([""], ["sda", "md0"], [0, 2]), "kernel"),
    *calls('@cast(k, "bio", "kernel")->bi_opf = a; print(bio_op(k));', "", [0, 0x801, -1],
           "kernel"),
    *calls('@cast(k, "timer_list", "kernel")->entry->pprev = a; print(timer_pending(k));', "",
           [0, 8], "kernel"),
    *calls("F(k)", "get_sa_flags get_sa_handler get_sigaction_mask get_sigset",
           [bytes(range(1, 41))], "kernel"),
    *calls("__iov_length(p, b, c, d)", "", [(MEMORY, struct.pack("4q", MEMORY, 5, MEMORY, 7), *rest)
                                            for rest in ((2, 0, 0), (0, 0, 0), (2, 1, 0))],
           "kernel"),
    *calls('@cast(k, "page", "kernel")->mapping = a ? @file_of(a)->f_mapping : 0; '
           'printd(" ", __page_ino(k) == (a ? __file_ino(task_fd_lookup(@me, a)) : -1), '
           "__page_dev(k) == (a ? __file_dev(task_fd_lookup(@me, a)) : -1), "
           "__page_bdev(k) == (a ? @file_of(a)->f_inode->i_sb->s_bdev : 0));", "", [ROOT, FILE, 0],
           "kernel"),
]

NETWORK_CALLS = [
    *calls("F(@sock_of(a))", "inet_get_local_port inet_get_ip_source __ip_sock_family "
           "__tcp_sock_sport __tcp_sock_dport tcp_ts_get_info_state tcpmib_get_state "
           "tcpmib_local_addr tcpmib_remote_addr tcpmib_local_port tcpmib_remote_port",
           [SOCKET, SOCKET6]),
    *calls("format_ipaddr(F(@sock_of(a)), __ip_sock_family(@sock_of(a)))",
           "__ip_sock_saddr __ip_sock_daddr", [SOCKET, SOCKET6]),
    *calls("F(@sock_of(a))", "tcp_get_info_snd_cwnd tcp_ts_get_info_rcv_mss "
           "tcp_ts_get_info_snd_ssthresh", [SOCKET]),
    *calls('tcp_get_info_rto(@sock_of(a)) * HZ() / '
           '@cast(@sock_of(a), "inet_connection_sock", "kernel")->icsk_rto', "", [SOCKET]),
    *calls("@inet_sock_cast(@sock_of(a))->inet_sport", "", [SOCKET]),
    *calls("format_ipaddr(p, b)", "", [(0x100007f, 2), (0, 2), (1, 0), (1, 99), (0, 10), (8, 10),
                                       (MEMORY, bytes(range(0, 160, 10)), 10),
                                       (MEMORY, bytes(10) + b"\xff\xff\1\2\3\4", 10)], "kernel"),
    *calls("F(0, 1)", "tcpmib_filter_key linuxmib_filter_key"),
    *calls("ipmib_filter_key(k, 1, 0)", event="packet"),
    *calls("F(k)", "ipmib_get_proto", event="packet"),
    *calls("F(k, a)", "ipmib_local_addr ipmib_remote_addr ipmib_tcp_local_port "
           "ipmib_tcp_remote_port", [0, 1], "packet"),
    *calls("F(__get_skb_iphdr(k))", "__ip_skb_saddr __ip_skb_daddr __ip_skb_proto", event="packet"),
    *calls("__tcp_skb_dport(__get_skb_tcphdr(k))", event="packet"),
    *calls("F(k)", " ".join(f"__tcp_skb_{field}" for field in "sport dport seq ackseq window urg "
                            "ack psh rst syn fin".split()),
           [bytes(range(0x88, 0x9c)), bytes(range(0x1d, 0x31))], "kernel"),
    *calls('get_netdev_name(@cast(@sock_of(a), "sock", "kernel")->sk_dst_cache->dev)', "",
           [SOCKET]),
]

EVERYWHERE = ("user", "user return", "user inline", "kernel", "kernel return")
ARGUMENTS = "int uint long ulong longlong ulonglong pointer s32 u32 s64 u64".split()
CONTEXT_CALLS = [
    *(call for event in EVERYWHERE for call in (
        *calls("F()", "ppfunc probefunc probemod probe_type user_mode is_return registers_valid "
               "probing_32bit_app pnlabel uarch_bytes", event=event),
        *calls("F()", "addr uaddr caller caller_addr", event=event, varies="build"),
        *calls("F(addr())", "symname", event=event, varies="build"),
        *calls("F(uaddr())", "usymname", event=event),
        *calls("stack_used() + stack_unused() == stack_size(), stack_used() > 0", event=event))),
    *(call for event in EVERYWHERE[:3] for call in calls("F()", "pn pp", event=event,
                                                         varies="build")),
    *calls("F(a)", " ".join(f"{kind}_arg" for kind in ARGUMENTS), [0, 1, 2, 3, 7, 8]),
    *calls("_stp_arg(a, b, c)", "", product([2, 3], [0, 1], [0, 1])),
    *calls("_stp_arg2(a, b, c, d)", "", product([2, 3], [0, 1], [0, 1], [0, 1])),
    *calls("__asmlinkage_int_arg(a)", "", [1, 2]),
    *calls("F(2, 0x1180000003); print(long_arg(2));",
           " ".join(f"set_{kind}_arg" for kind in ARGUMENTS if kind != "s32")),
    *calls("asmlinkage(); fastcall(); print(long_arg(1));"),
    *calls("regparm(a); print(long_arg(1));", "", [0, 3, 6, 7]),
    *calls("returnval()", "", [0, -2, 2**32 + 1], "user return"),
    *calls("returnstr(b)", "", product([255, -2], [1, 2, 3]), "user return"),
    *calls("returnval()", event="kernel return"),
    *calls("returnval()", varies="build"),
    *calls("_stp_syscall_nr()", event="kernel"),
    *calls("F(s)", "register u_register",
           ["rdi", "rsi", "rdx", "esi", "edx", "si", "dx", "sil", "dl", "dh", "r8", "r8d", "r8w",
            "r8b", "r9", "cs", "ss", "xcs", "orig_rax", "orig_ax", "orig_eax", "RDI", "", "r16",
            "di", "xss", "ds", "fs", "dil"]),
    *calls("F(s)", "register u_register", ["r8", "cs"], "kernel"),
    *calls("register(s) != 0", "", ["rip", "eip", "ip", "rsp", "sp", "eflags", "flags", "rflags"]),
    *calls("_stp_register(s, a)", "", product(["edx"], [0, 1])),
    *calls("F(s)", "register u_register",
           ["rip", "eip", "ip", "rsp", "esp", "sp", "bp", "flags", "eflags"], varies="build"),
    *calls("print_regs();", varies="run"),
    *calls("@this1 = 1; @this2 = 2; @this3 = 3; @this4 = 4; @this5 = 5; @this6 = 6; "
           "print(@this1, @this2, @this3, @this4, @this5, @this6);"),
    *calls("@arch_syscall_prefix"),
]

STACK_CALLS = [
    *calls("F()", "ubacktrace sprint_ubacktrace", varies="build"),
    *calls("F();", "print_ubacktrace print_ubacktrace_brief", varies="build"),
    *calls("F(ubacktrace())", "sprint_usyms sprint_ustack", varies="build"),
    *calls("F(ubacktrace());", "print_usyms print_ustack", varies="build"),
    *calls("F(a)", "ustack ucallers", [-1, 0, 1, 2, 15, 200], varies="build"),
    *calls("F(a ? uaddr() + a - 1 : 8)", "usymname usymdata umodname umodaddr umodbuildid",
           [1, 3, 0], varies="build"),
    *calls("F(s)", "sprint_usyms sprint_ustack sprint_syms sprint_stack", ["", "0x10 0x20", "no"]),
    *calls("F(s);", "print_usyms print_ustack print_syms print_stack", ["", "0x10 0x20", "no"]),
    *(call for event in ("kernel", "user") for call in (
        *calls("F()", "backtrace sprint_backtrace", event=event, varies="build"),
        *calls("F();", "print_backtrace", event=event, varies="build"),
        *calls("F(a)", "stack callers", [-1, 0, 1, 2, 15, 200], event, varies="build"))),
    *calls("F(backtrace())", "sprint_syms sprint_stack", event="kernel", varies="build"),
    *calls("F(backtrace());", "print_syms print_stack", event="kernel", varies="build"),
    *calls("sprint_ubacktrace()", event="kernel", varies="build"),
    *calls("F(a ? stack(1) + a - 1 : 8)", "symname symdata modname", [1, 0], "kernel",
           varies="build"),
]

# Beside a function of the kernel's stack, these would have the kernel's lines loaded.
LINE_CALLS = [
    # A caller's line is a listed difference, so the numbers are not compared.
    *calls("print_ubacktrace_fileline();", varies="run"),
    *calls("F(a ? uaddr() + a - 1 : 8)", "usymfile usymline usymfileline", [1, 3, 0],
           varies="build"),
]

MACRO_CALLS = [
    *calls('printd(" ", @type_defined("task_struct"), @module_type_defined("kernel", "file"), '
           '@type_member_defined("task_struct", pid), @type_member_defined("task_struct", none), '
           '@module_type_member_defined("kernel", "file", f_pos));'),
    *calls('printd(" ", @offsetof("list_head", prev), @module_offsetof("kernel", "list_head", '
           'prev), '
           '@cast_sizeof("list_head"), @cast_module_sizeof("kernel", "list_head"), '
           '&@container_of(72, "list_head", prev)->next, '
           '&@module_container_of(72, "kernel", "list_head", prev)->next);'),
    *calls("for (i = 0; i < a; i++) samples <<< i * i; @prints(samples);", "", [0, 5]),
    *calls('for (i = 0; i < 12; i++) by_one[i % 3 ? 7 : 5] <<< i; @prints1(by_one);'),
    *calls('for (i = 0; i < 12; i++) by_two[i / 7, "k"] <<< 9 - i; @prints2(by_two);'),
    *calls('by_nine[1, "b", 3, 4, 5, 6, 7, 8, 9] <<< 1; @prints9(by_nine);'),
    *calls('printd(" ", @__pointer(a), @__compat_long(a), @__compat_ulong(a), @__compat_task);', "",
           [-2]),
]

# Structures are made up in k.
CLIENT = ('c = k; d = k + 4096; @cast(c, "rpc_clnt", "sunrpc")->cl_xprt = d; '
          '@cast(c, "rpc_clnt", "sunrpc")->cl_prog = 100003; '
          '@cast(c, "rpc_clnt", "sunrpc")->cl_vers = 3; '
          '@cast(d, "rpc_xprt", "sunrpc")->prot = 6; @cast(d, "rpc_xprt", "sunrpc")->xid = 77; '
          'set_kernel_long(&@cast(d, "rpc_xprt", "sunrpc")->addr, 0x0100007f01080000 | a); '
          'set_kernel_int(&@cast(c, "rpc_clnt", "sunrpc")->cl_count, 5); '
          'b = &@cast(c, "rpc_clnt", "sunrpc")->cl_tasks; set_kernel_long(b, k + 8192); '
          'set_kernel_long(k + 8192, b); b = k + 8300; '
          '@cast(b, "rpc_task", "sunrpc")->tk_client = c; ')
MODULE_CALLS = [
    *calls('@cast(k, "sk_buff", "kernel")->_skb_refdst = a ? k + 4095 + a : 0; '
           '@cast(k + 4096, "rtable", "kernel")->rt_type = 2; print(_input_route_type(k));', "",
           [0, 1, 2], "kernel"),
    *calls(CLIENT + 'printd(" ", prog_from_clnt(c), vers_from_clnt(c), prot_from_clnt(c), '
           "port_from_clnt(c), port_from_xprt(d), xid_from_clnt(c), get_prot_from_client(c), "
           "get_prot(b));", "", [2, 10, 1], "kernel"),
    *calls(CLIENT + 'printd(" ", clones_from_clnt(c), tasks_from_clnt(c));', "", [2], "kernel"),
    *calls(CLIENT + 'printd(" ", get_ip_from_client(c), get_ip(b));', "", [2, 10, 1], "kernel"),
    *calls("F(0)", "prog_from_clnt vers_from_clnt prot_from_clnt port_from_clnt port_from_xprt "
           "xid_from_clnt clones_from_clnt tasks_from_clnt proc_from_msg", event="kernel"),
    *calls('@cast(k, "rpc_message", "sunrpc")->rpc_proc = k + 512; '
           '@cast(k + 512, "rpc_procinfo", "sunrpc")->p_proc = 6; '
           '@cast(k + 512, "rpc_procinfo", "sunrpc")->p_statidx = 7; print(proc_from_msg(k));',
           event="kernel"),
    *calls('@cast(k, "rpc_program", "sunrpc")->nrvers = 2; '
           '@cast(k, "rpc_program", "sunrpc")->version = k + 512; set_kernel_long(k + 520, '
           'k + 600); '
           '@cast(k + 600, "rpc_version", "sunrpc")->number = 9; print(vers_from_prog(k, a));', "",
           span(0, 2), "kernel"),
    *calls('set_kernel_long(&@cast(k, "svc_rqst", "sunrpc")->rq_addr, 0x0100007f01080000 | a); '
           'print(b ? addr_from_rqst_str(k) : sprint(addr_from_rqst(k)));', "",
           [(2, 0), (1, 0), (2, 1)], "kernel"),
    *calls('b = k + 8192; c = k + 12288; d = k + 14336; @cast(k, "inode", '
           '"kernel")->i_sb = k + 4096; '
           '@cast(k + 4096, "super_block", "kernel")->s_fs_info = b; '
           '@cast(b, "nfs_server", "nfs")->nfs_client = c; @cast(c, "nfs_client", '
           '"nfs")->rpc_ops = d; '
           'set_kernel_int(d, 4); printd(" ", &@cast(NFS_I(k), "nfs_inode", '
           '"nfs")->vfs_inode == k, '
           "NFS_SERVER(k) == b, NFS_PROTO(k) == d, __nfs_version(k));", event="kernel"),
    *calls('@cast(k, "request_queue", "kernel")->queuedata = k + 4096; '
           '@cast(k + 4096, "scsi_device", "scsi_mod")->sdev_state = 6; '
           "print(get_devstate_from_req(k));", event="kernel"),
    *calls('b = k + 4096; c = k + 8192; @cast(k, "request", "kernel")->q = b; '
           '@cast(b, "request_queue", "kernel")->disk = a ? c : 0; '
           '@cast(c, "gendisk", "kernel")->major = 8; @cast(c, "gendisk", '
           '"kernel")->first_minor = 16; '
           'printd(" ", disk_major_from_request(k), disk_minor_from_request(k));', "", [1, 0],
           "kernel"),
]

# SystemTap makes a module of each.
GROUPS = {"values": [*NUMBER_CALLS, *STRING_CALLS, *NAME_CALLS, *MEMORY_CALLS],
          "context": [*CONTEXT_CALLS, *STACK_CALLS], "lines": LINE_CALLS,
          "structures": [*TASK_CALLS, *FILE_CALLS, *NETWORK_CALLS],
          "macros": [replace(call, event="kernel") for call in MACRO_CALLS],
          "modules": MODULE_CALLS}
CALLS = [call for group in GROUPS.values() for call in group]

# What the library does through files, and in the probes that no task causes.
FILES_SCRIPT = """
global by_name
function shout(key:string) { return key . "!" }
function twice(value:long) { return sprint(2 * value) }
probe begin {
    by_name["a\\"b", 2] = 3
    cve_count_metric("hit"); cve_count_metric("hit"); cve_record_metric("size", 7)
    printdln(" ", cve_notify_p, cve_fix_p, cve_trace_p, cve_enabled_p, cve_tmpdisabled_s)
    printdln("|", pp(), pn(), ppfunc(), probe_type(), registers_valid(), user_mode(), is_return(),
             addr(), module_name())
    json_set_prefix("p")
    json_add_numeric_metric("n", "A number", "byte"); json_add_string_metric("s", "A string")
    json_add_array("rows", "Rows")
    json_add_array_numeric_metric("rows", "x", "An x", "")
    json_add_array_string_metric("rows", "y", "A y")
}
probe json_data {
    @json_output_data_start
    @json_output_numeric_value("n", 5)
    @json_output_string_value("s", "text")
    @json_output_array_numeric_value("rows", "one", "x", 1)
    @json_output_array_string_value("rows", "one", "y", "why")
    @json_output_data_end
}
probe procfs("arrays").read {
    @prometheus_dump_array2(by_name, "plain", "l1", "l2")
    @prometheus_dump_array2_map(by_name, "mapped", "l1", "l2", twice, shout, twice)
    @prometheus_dump_array2_map_unquoted(by_name, "bare", "l1", "l2", twice, shout, twice)
}
probe procfs("pause").write { cve_tmpdisable(strtol($value, 10)) }
"""

TESTED_APART = {
    # They end the trace or act outside it; see test_writes.py and tests/scripts.
    "abort", "exit", "panic", "raise", "system", "switch_file", "printk", "ftrace", "dump_stack",
    # SystemTap knows no lines of this kernel.
    "symfile", "symline", "symfileline", "print_backtrace_fileline",
    # SystemTap cannot translate them for this kernel.
    "inode_path", "set_s32_arg", "get_scsi_request", "scsi_timer_pending",
}
