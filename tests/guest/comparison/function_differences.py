# SPDX-License-Identifier: GPL-2.0-or-later
"""The calls whose answers may differ from SystemTap's: by a pattern, each one's row in the docs."""

_NEWER_NAMES = "Numbers that SystemTap has no name for"
_NO_KERNEL_STACK = "A kernel stack where there is none, as in `begin` or a program's probe"
_UNKNOWN_ADDRESS = "An address in no object"
_NULL = "A null pointer"

KNOWN = {
    "values": {
        r"^cputime_to_": "cputime_to_*()",
        r"^fp32_to_fp64\(a\) of (0x7fc00001|-1)$": "fp32_to_fp64()",
        r"^fp_to_long.* of (\S+, [56]|0x7ff8000000000000, 0)$": "fp_to_long()",
        r"^fp_to_string.* of (0x43abc|0x7[ef]|0x3feff|\S+, (0|-1)$)": "fp_to_string()",
        r"^string_to_fp\(s\) of '(|inf|nan)'$": "string_to_fp()",
        r"^(strlen|text_str|user_string|user_string_n)\(.*'xxxx'\.\.\.600": "user_string()",
        r"^user_string_n_quoted\(a, b\) .*'xxxx'": "user_string()",
        r"^strtol\(s, a\) of .*, (3[67]|-1)$": "strtol()",
        r"^ansi_cursor_(hide|show)": "ansi_cursor_hide()",
        r"^qsq_(service|wait)_time.*'none'": "qsq_service_time()",
        r"^errno_str\(a\) of (41|58|0|13[2-5]|5\d\d|-409\d|5000|-0x8\w+)$": "errno_str()",
        r"^errno_p\(a\) of (13[23]|5\d\d)$": _NEWER_NAMES,
        r"^sock_fam_num2str\(a\) of (21|2[7-9]|3[4-9]|4[0-5])$": _NEWER_NAMES,
        r"^sock_fam_str2num\(s\) of '(UNIX|VSOCK|XDP)'": _NEWER_NAMES,
        r"^describe_device_state\(a\) of [789]$": _NEWER_NAMES,
        r"^tcp_sockopt_str\(a\) of (19|[23]\d)$": _NEWER_NAMES,
        r"^nfsderror\(htonl\(a\)\) of (11|0x27[123]\w)$": _NEWER_NAMES,
        r"^tcp_sockstate_str\(a\) of 12$": "tcp_sockstate_str()",
        r"^irqflags_str\(a\) of (0x4000|0x10000|-1)$": "irqflags_str()",
        r"^sigset_mask_str\(a\) of (0x8000000000000000|-[12])$": "sigset_mask_str()",
        r"^vm_fault_contains\(a, b\) of (16, 2|64, 2|256, 4|512, 5)$": "vm_fault_contains()",
        r"^user_string2_n_warn": "user_string2_n_warn()",
        r"^user_string_n_quoted\(a, b, c\) .*, (-1|0|1)$": "user_string_n_quoted()",
        r"^(user|kernel)_buffer_quoted\w*\(.*(, (0|-1), \d+|, (-1|[0-8]|12)|[h9]', 600)$":
            "*_buffer_quoted()",
    },
    "context": {
        r"^probemod\(\)( at user \w+)?$": "probemod()",
        r"^caller(_addr)?\(\) at kernel return": "caller()",
        r"^caller(_addr)?\(\)( at user \w+)?$|"
        r"^(s?print_)?backtrace\w*\(\);?$|^(stack|callers)\(a\) of": _NO_KERNEL_STACK,
        r"^stack_used\(\).* > 0( at user \w+)?$": _NO_KERNEL_STACK,
        r"^set_\w+_arg": "set_*_arg()",
        r"^regparm\(a\).* of [07]$": "regparm()",
        r"^(u_)?register\(s\) at kernel of 'cs'": "register()",
        r"^umodbuildid\(.* of [13]$": "umodbuildid()",
        r"^s?print_u?(syms|stack)\(s\);? of '(0x10|no)": _UNKNOWN_ADDRESS,
        r"^(symdata|modname)\(.* of 0$": _UNKNOWN_ADDRESS,
    },
    "lines": {},
    "structures": {
        r"^task_cpu\(": "task_cpu()",
        r"^container_of_task_rcu": "container_of_task_rcu()",
        r"^task_ancestry\(@me, 1\)": "task_ancestry()",
        r"timer_pending.* of 8$": "timer_pending()",
        r"^tcpmib_\w+_addr.* of 16$": "tcpmib_*_addr()",
        r"^(d_name|get_netdev_name)\(0\)|mib_filter_key\(0, 1\)": _NULL,
    },
    "macros": {},
    "modules": {
        r"_input_route_type.* of [12]$": "_input_route_type()",
        r"clones_from_clnt\(c\)": "clones_from_clnt()",
        r"get_ip_from_client\(c\).* of 2$": "get_ip_from_client()",
        r"addr_from_rqst_str.* of 2, 1$": "addr_from_rqst_str()",
        r"disk_major_from_request": "disk_major_from_request()",
    },
}
