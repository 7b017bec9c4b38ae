# SPDX-License-Identifier: GPL-2.0-or-later
"""Whether each of SystemTap's events is among ours, and which of its answers are stable.

Ours may be more, since an alias of ours also sees the paths that bypass SystemTap's function.
"""

import re

ZERO = "Variables that Linux has moved"
ADDRESS = "An address in place of a value"
EARLY = "Values taken too early"
ELSEWHERE = "Addresses from another function"
# A pattern for "ALIAS VARIABLE", or for "ALIAS" if we have no event; and its row.
ALLOWED = {
    "files": {
        r"generic\.fop\.\w+_iter (argstr|buf|count|pos|size)": ZERO,
        r"ioblock.* bdev_contains": ZERO,
        r"ioscheduler.* (disk_m..or|elevator_name)": ZERO,
        r"vfs\.(read|write)v.* bytes_to_\w+": ZERO,
        r"tty\.\w+ (buffer|module|wait_key|new_\w+)": ZERO,
        r"vfs\.(read|write)v? argstr": ADDRESS,
        r"tty\.read nr": EARLY,
        r"ioblock\.end bytes_done": "ioblock.end",
        r"vfs\.do_sync_write\.return (size|units)": "vfs.do_sync_write.return",
        r"vfs\.open.* path": ELSEWHERE,
    },
    "tasks": {
        r"scheduler\.\w+ (task_cpu|cpu_from)": ZERO,
        r"softirq\.\w+ (action|h|vec)": ZERO,
        r"signal\.(wakeup (resume|state_mask)|send_sig_queue pid_name)": ZERO,
        r"scheduler\.process_wait pid": ADDRESS,
        r"signal\.pending sigset_add": ELSEWHERE,
        r"signal\.(send si_code|handle sig_mode)": "si_code",
        r"vm\.kmem_cache_alloc_node": "vm.kmem_cache_alloc_node",
    },
    "network": {
        r"socket\.\w+_iter size": ZERO,
        r"netdev\.ioctl arg": ADDRESS,
        r"netdev\.set_promiscuity (enable|disable)": "netdev.set_promiscuity",
        r"netfilter\.ipv6\.\w+ (protocol|.port|syn|ack|psh|rst|fin)": "netfilter.ipv6.*",
        r"netfilter\.bridge\.\w+ (br_[br]id|brhdr|llcpdu|protocol)": "netfilter.bridge.*",
        r"netfilter\..* data_(hex|str)": "data_hex",
        r"tcp\.(ipv4\.)?setsockopt optstr": "optstr",
        r"ipmib\.InDiscards|tcpmib\.(InSegs sk|CurrEstab \w+)": "ipmib.*",
    },
    "nfs": {
        r"nfs\.fop\.\w+_iter (argstr|count|pos|size)": ZERO,
        r"nfs\.(fop\.\w+ ndirty|aop\.write_\w+ (page_index|i_size|i_flag|sb_flag))": ZERO,
        r"nfs\.proc\d\.(lookup|remove) (argstr|filename|filelen|name_len)": ZERO,
        r"nfs\.proc\d\.(rename_setup (argstr|client|fh|prot)|read_setup fh)": ZERO,
        r"nfs\.proc\d\.write_done (count|argstr|status|timestamp)": ZERO,
        r"nfsd\.(read|write) file": ZERO,
        r"sunrpc\.clnt\.(shutdown_client (clones|tasks|argstr)|create_client (prog|argstr))": ZERO,
        r"sunrpc\.svc\.destroy (argstr|sv_\w+)": ZERO,
        r"nfs\.proc.* server_ip|sunrpc\.clnt\.create_client servername": ADDRESS,
        r"sunrpc\.svc\.process (argstr|rq_(prog|vers|proc))": EARLY,
        r"nfsd\.read (vec|vlen)": ELSEWHERE,
        r"nfsd\..* client_ip": "client_ip",
        r"nfsd\.commit flag": "nfsd.commit",
        r"nfs\.fop\.write\.return (size|units)": "vfs.do_sync_write.return",
        r"sunrpc\.clnt\.shutdown_client om_\w+": "sunrpc.clnt.shutdown_client",
        r"sunrpc\.clnt\.create_client\.return retstr": "sunrpc.clnt.create_client.return",
    },
}
# SystemTap's fire for files of any kind, so here each of our events must be among its own.
WIDER = re.compile(r"nfs\.fop\.(read|write)(\.return)?")
STABLE = re.compile(r"name|units|error|error_str|whence\w*|len|bytes_\w+|vlen|driver_name|sig|"
                    r"sig_name|sig_str|sig_code|shared|si_code|family|.addr|level|opt\w+|version|"
                    r"filename|tname|how|stable|createmode|fl_(start|end|type)")


def _allowance(group, case):
    return next((pattern for pattern in ALLOWED[group] if re.fullmatch(pattern, case)), None)


def _counts(alias, event):
    """SystemTap's aliases for counters also fire for calls that count nothing."""
    return "mib." not in alias or "0" not in (event.get("key"), event.get("op"))


def _unmatched(group, alias, wanted, offered):
    """The variables in which each wanted event differs from the nearest of those offered."""
    for event in wanted:
        firm = {pair for pair in event.items() if not _allowance(group, f"{alias} {pair[0]}")}
        nearest = max(offered, key=lambda other, firm=firm, event=event: (
            len(firm & other.items()), len(event.items() & other.items())))
        yield from ((name, value, nearest[name]) for name, value in event.items()
                    if value != nearest[name])


def compare(group, theirs, ours):
    """What differences.check() takes. A case that is allowed goes by its pattern."""
    found = {}
    for title, events in theirs.items():
        alias, events = title.rstrip("+"), [each for each in events if _counts(title, each)]
        if events and not ours.get(title):
            found[_allowance(group, alias) or alias] = "we have no event"
        elif events:
            sides = (ours[title], events) if WIDER.fullmatch(alias) else (events, ours[title])
            for name, *values in _unmatched(group, alias, *sides):
                case = f"{alias} {name}"
                found[_allowance(group, case) or case] = f"{values[0]!r} is not {values[1]!r}"
    return found


def _is_intended(alias, event):
    """Whether one of alias_workloads.REPEATABLE makes the event on purpose, on any kernel."""
    if alias.startswith(("vfs.", "generic.")):
        return event.get("pathname", "").endswith("/ram/data")
    if alias.startswith("signal."):
        return event.get("sig") in ("10", "28")
    if alias.startswith(("tcp.", "udp.")):
        return (bool({event.get("sport"), event.get("dport")} & {"7001", "7002"}) or
                event.get("optstr") in ("TCP_NODELAY", "TCP_CONGESTION", "IPV6_UNICAST_HOPS"))
    return alias.startswith(("tty.init", "tty.read", "tty.write", "nfs.proc", "nfsd.proc"))


def stable_answers(group, theirs):
    """A line for each kind of event: the alias, and some of its variables, between tabs."""
    def line(alias, event):
        fields = [f"{name}={value}" for name, value in event.items()
                  if STABLE.fullmatch(name) and not _allowance(group, f"{alias} {name}")]
        return "\t".join([alias, *fields]) + "\n"

    return "".join(sorted({line(alias, event) for alias, events in theirs.items()
                           for event in events if _is_intended(alias, event)}))
