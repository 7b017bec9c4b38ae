# SPDX-License-Identifier: GPL-2.0-or-later
"""Where the answers about system calls may differ from SystemTap's."""

from typing import NamedTuple


class Rule(NamedTuple):
    row: str  # of docs/systemtap.md
    asked: str  # matches "WIDTH CALL VARIABLE", or "FUNCTION WIDTH INPUT ARGUMENT..."
    pattern: str = "(?s).*"  # matches the parts of an answer that may differ


TIME = r"(?<=[\[,])(-?\d+\.-?\d+|UTIME_\w+)"
FIELD = r"(?<=[=\[,]) ?-?\d+"
UNNAMED_SIGNALS = r"\|0x\w+(?=\])|(?<=\[)(0x\w+|EMPTY)(?=\])"
# SystemTap has no alias for these, or its alias misses them.
UNSEEN = (r"\d\d (epoll_create|signalfd|io_pgetevents\w*|rseq|pidfd_\w+|io_uring_\w+|open_tree|"
          r"move_mount|fs(open|config|mount|pick)|clone3|close_range|openat2|process_m\w+|"
          r"epoll_pwait2|mount_setattr|quotactl_fd|landlock_\w+|futex_waitv|\w+_home_node)|"
          r"32 (s?time|lseek|getrlimit|select|mmap|sched_rr_get_interval|pread64|ftruncate|"
          r"rt_sig(procmask|timedwait\w*|suspend)|[lf]?stat64|fstatat64|io_getevents|"
          r"(timer|timerfd|clock)_[gs]ettime|clock_(getres|adjtime)|mq_timed(send|receive)|"
          r"sync_file_range|sendmsg|recv(from|msg)|(sem|shm|msg)ctl|shmat|msg(snd|rcv)|"
          r"(pselect6|ppoll|recvmmsg)_time64)")
TAKE_TIMES = (r"(64 (\w*nanosleep|\w+_settime|setitimer|rt_sigtimedwait|futex|io_getevents|ppoll|"
              r"semtimedop|pselect6|utimensat|recvmmsg)|32 \w+(_time64|_settime64))")
BUFFERS = r"\d\d (write|pwrite64|sendto) (argstr|buf|buf_str)"
SET_IDS = r"32 ([lf]?chown|set(fs|re|res)?[ug]id)"

CALLS = [
    Rule("Calls that are seen", f"({UNSEEN}) aliases", "^(=$|= .*)"),
    Rule("Calls that are seen", r"32 socketcall aliases", "^= compat_recvmmsg$"),
    Rule("Calls that are seen twice", r"(\d\d accept|32 socketcall) aliases", "^(= )+"),
    Rule("Calls that are seen twice", "32 vmsplice aliases", "^(= )+| vmsplice$"),
    Rule("Calls that are gone", r"\d\d _sysctl aliases"),
    Rule("64-bit times", TAKE_TIMES + r" \w*str", TIME),
    Rule("64-bit times", r"(64 (clock_adjtime|adjtimex)|32 clock_adjtime64) \w*str", FIELD),
    Rule("Structures of 32-bit programs", r"32 (times|sysinfo|setrlimit) \w*str", FIELD),
    Rule("16-bit ids", SET_IDS + " (argstr|owner|group|\\w*[ug]id)", r"(?<![\w])-?\d+\b"),
    Rule("Signal sets", r"\d\d \w*(sig|mask)\w* \w*str", UNNAMED_SIGNALS),
    Rule("optname_str", r"\d\d ([gs]etsockopt|socketcall) (argstr|optname_str)",
         r"SO_\w+|TCP_\w+|\b0x[1-9]\b"),
    Rule("uaddr_ipv6_scope_id", r"\d\d (bind|connect) uaddr_ipv6_scope_id", r"\d+"),
    Rule("Flags that share bits", r"\d\d kexec_load \w*str", r"(KEXEC_ARCH_\w+\|)*0x\w+$"),
    Rule("Binary buffers", BUFFERS, r'(\\0){12,}"(\.\.\.)?|(?<=\\r)\\016'),
    Rule("Binary buffers", BUFFERS, r'(?<="1)(\\0(00)?1?)+"(\.\.\.)?'),
    Rule("Binary buffers", r"\d\d write (argstr|buf_str)",
         r'(?<=a(\\377){11}")\.\.\.|(?<=\\u20AC)(\\U0001F600a"|"\.\.\.)'),
    Rule("A buffer's size", r"\d\d (write|pwrite64) (argstr|buf_str)", r'"(a.*)?"(?=, 0\b|$)'),
    Rule("A buffer's size", r"\d\d set(host|domain)name \w*str\w*",
         r"(?<=host)name|(\\u00E9|é){5}.*"),
    Rule("Variables with a wrong value", r"\d\d symlink oldpath_unquoted"),
    Rule("Variables with a wrong value", r"\d\d pipe2? return\.(fildes_uaddr|flags|flag_str)"),
    Rule("Variables with a wrong value", r"32 waitpid return\.status_\w+"),
    Rule("Errors in retstr", r"\d\d adjtimex retstr", r" \(.*"),
    Rule("Errors in retstr", "32 sigsuspend retstr", r" \(ERESTARTNOHAND\)"),
    Rule("Errors in retstr", "32 modify_ldt ret(val|str)", r"^-?\d{2,}.*"),
    Rule("Arguments of ipc(2) and socketcall(2)", r"32 ipc (argstr|arg|cmd\w*)",
         r"IPC_64\||(?<=, )0x\w+$|^\d+$"),
    Rule("Arguments of ipc(2) and socketcall(2)",
         r"32 socketcall (argstr|(family|type|protocol)\w*)",
         r"^(0|-1|0x0|PF_UNSPEC.*|0xffffffff.*|.*0xfff7f7ff)$"),
]

HELPERS = [
    Rule("64-bit times", r"_struct_(timespec|itimerspec|itimerval|compat_itimerspec)_u .*", TIME),
    Rule("64-bit times", r"_struct_timex_u .*", FIELD),
    Rule("Signal sets", r"\w*_sig(mask|set|action)\w* .*", UNNAMED_SIGNALS),
    Rule("si_code", r"\w+_siginfo_u .*", r"(?<=si_code=)0x\d(?=[A-Z]|0x)|(?<=si_pid=)-?\d{9,}"),
    Rule("Flags that share bits", r"_kexec_flags_str .*", r"(\|?(KEXEC_ARCH_[3X]\w+|0x\w+))+$"),
    Rule("Flags that share bits", r"(_sys_open_flag_str|_dup3_flag_str) .*", r"O_D?SYNC"),
    Rule("uaddr_ipv6_scope_id", r"\w+_scope_id .*", r"^\d+$"),
    Rule("Long socket addresses",
         r"_struct_sockaddr_u\w* \d\d (\d+ \d+ (200|-1)|[0156] \d+ (17|29|13|21))"),
]
