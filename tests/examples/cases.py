# SPDX-License-Identifier: GPL-2.0-or-later
"""What each of SystemTap's examples watches, with which arguments, and what it must print.

The commands of the examples' own .meta files are not run: some reach outside hosts or raw disks.
"""

from workloads import idle, network, nfs, system, waiting

NUMBER = r"\d+"
DATE = r"\w{3} \w{3} \d+ [\d:]{8} \d{4}"
PROC = """'kernel.function("*@fs/proc*.c")'"""


def ends(*lines, **more):
    """The lines are there once the script has been stopped."""
    return {"lines": lines, **more}


def live(*lines, **more):
    """They come while it runs."""
    return {"lines": lines, "is_live": True, **more}


def metrics(name, *lines):
    return {"lines": lines, "query": f"tracectl dump {name} --format=openmetrics"}


# These are only armed and stopped, and are counted apart. Every other must have lines.
UNCHECKED = {
    "io/nfs_func_users": "it probes nfs.ko, and the code that it means is in nfsv3.ko and nfsv4.ko",
    "virtualization/qemu_count": "guests have no QEMU",
    "virtualization/qemu_io": "guests have no QEMU",
}

# The examples of one batch run side by side. Those that would print about each other's output,
# or change what the others see, have a batch to themselves.
BATCHES = [
    (idle, {
        "general/ansi_colors": ends(r"37,1 \|(\x1b\[4\d;37;1m Bold \x1b\[0;0m){8}"),
        "general/ansi_colors2": ends(r"30,7 \|(\x1b\[4\d;30;7m Colors \x1b\[0;0m){8}"),
        "general/helloworld": ends("hello world"),
        "general/key": ends("TYPEWRITER ON", "DONE"),
        "general/keyhack": ends("DONE", arguments="-g"),
        "general/sizeof_interactive": live("Ready", "task_struct", typed="task_struct\n"),
        "io/switchfile": live("Begin logging\nlog data\nlog data"),
        "virtualization/qemu_count": {},
        "virtualization/qemu_io": {},
    }),
    (idle, {
        "stapgames/2048": live(r".*\x1b\[38;5;0m [24] \x1b.*"),
        "stapgames/block": live(r".*\|(\[\d\d\]){10}\|", arguments="-Itapset/"),
        "stapgames/eater": live(r".*\x1b\[\d+;\d+HM.*", arguments="-Itapset/"),
        "stapgames/lifegame": live(r".*(\x1b\[\d+;\d+Ho){3}.*", arguments="-Itapset/"),
        "stapgames/pingpong": live(".*\x1b.*", arguments="-Itapset/"),
    }),
    (system.calls, {
        "general/eventcount": ends(r"workload\(<pid>\) 4321 \(.*\) syscall.getpgid",
                                   arguments="syscall.getpgid -x <pid> -G period=0"),
        "general/func_time_stats": ends("intervals min:.* count:7 .*", arguments="syscall.rmdir"),
        "general/stopwatches": ends(r"wall clock in kernel-space [1-9]\d{5,}us",
                                    arguments="-x <pid>"),
        "lwtools/syscallbypid-nd": ends("<pid> workload getpgid 4321", "<pid> workload rmdir 7"),
        "process/errsnoop": live(r'\d 2/ENOENT rmdir workload <pid> "/no/such/folder"',
                                 arguments="1 200"),
        "process/futexes": ends(r"workload\[<pid>\] lock <lock> contended 3 times, \d{4,} avg us"),
        "process/semop-watch": ends(r"Thread <pid> took \d+us to operate on set <semaphores> "
                                    "sems 2 0"),
        "process/sleeptime": ends(r"\d+ <pid> \(workload\) nanosleep: [1-9]\d{5,}"),
        "process/syscalls_by_pid": ends(r"43\d\d <pid>"),
        "process/syscalls_by_proc": ends(r"43\d\d workload"),
        "profiling/errno": ends("<pid> rmdir workload ENOENT 7",
                                "<pid> futex workload ETIMEDOUT 3"),
        "profiling/ioctl_handler": ends(r"workload 3\npipe_ioctl\+0x0/.* 3",
                                        arguments="--all-modules"),
    }),
    (system.calls, {
        "process/thread-business": live(r"workload <pid> \d+ (\w+ )*ioctl ioctl ioctl pipe2 .*"),
        "profiling/container_check": ends("workload, rmdir = ENOENT: 7",
                                          arguments="-x <pid>"),
        "profiling/syscallerrorsbypid": metrics(
            "syscallerrorsbypid",
            r'syscall_error_count.*,error="ENOENT",pid="workload\[<pid>\]",syscall="rmdir". 7'),
        "profiling/syscalllatency": metrics(
            "syscalllatency", r'syscall_time.*,pid="<pid>",syscall="nanosleep". [\d.]+'),
        "profiling/syscallsbypid": metrics(
            "syscallsbypid", r'syscall_count.*,name="getpgid",pid="workload\[<pid>\]". 4321'),
        "profiling/timeout": live(r"<pid> \| 0 0 0 0 3 1 0\| workload"),
        "profiling/topsys": live(r"getpgid \d{3,4}"),
        "profiling/ucalls": ends(r"syscall.getpgid 4321 \d+", r"syscall.rmdir 7 \d+",
                                 arguments="syscalls latency -x <pid>"),
    }),
    (system.slow_call, {
        "profiling/fntimes": ends(r"function read_zero well over maximum time \(\d+ vs \d+\).*",
                                  arguments="""'kernel.function("read_zero")'"""),
    }),
    (system.full_disk, {
        "io/enospc": ends(r".*: ext4 \(<major>, <minor>\) - no space left .* workload:<pid>\)"),
    }),
    (waiting.waits, {
        "general/watchdog": live("pstack of <pid>",
                                 arguments="syscall.nanosleep syscall.nanosleep.return 200"),
        "io/io_submit": ends(r"\d+: 0x\w+ : schedule\+.*\n(.*\n)*0x\w+ : \w*io_submit\w*\+.*"),
        "process/sleepingBeauties": ends(r"thread <pid> \(workload\) impatient after \d+ ms",
                                         r"0x\w+ : synchronize_rcu\+.*",
                                         r"thread <pid> \(workload\) bored for \d+ ms"),
    }),
    (waiting.long_sleeps, {
        "profiling/latencytap": live(r"(.* )?[12]\d (9\d|1\d\d)\d{4} \d{7} \d+%",
                                     arguments="--all-modules -x <pid>"),
    }),
    (waiting.copied_huge_page, {
        "memory/hugepage_cow_delays": ends(r"workload\( ?<pid>\) count=1 sum\(us\)=[1-9].*"),
    }),
    (waiting.audited, {
        "process/auditbt": ends(r"workload\[<pid>\] .* msg='from the workload'\n"
                                r"0x\w+ : \w*send\+.*libc.*"),
    }),
    (system.huge_pages, {
        "interrupt/scf": ends(r"traces\[<pid>,.*,\n0x\w+ : smp_call_function\+.*\n"
                              r"(.*\n){0,2}0x\w+ : collapse_huge_page\+.*"),
        "memory/hugepage_collapse": ends(rf".*{DATE} : workload \(<pid>\) collapse_huge_page.*"),
        "memory/hugepage_split": ends(rf"{DATE} ?: workload \(<pid>\) split_huge_page.*"),
    }),
    (system.reclaim, {
        "interrupt/interrupts-by-dev": live(r"nvme0q\d+ : [1-9]\d*"),
        "memory/mmfilepage": ends(r"workload <pid> \d+ \d+ (7[6-9]|[89]\d)\d [5-9]\d\d"),
        "memory/mmreclaim": ends(r"Totals 0 [5-9]\d\d [5-9]\d\d 0"),
    }),
    (network.full_send_buffer, {
        "network/sk_stream_wait_memory": ends(r"\d+: workload\(<pid>\) blocked on full send buffer",
                                              r"\d+: workload\(<pid>\) recovered from full .*"),
    }),
    (system.files, {
        "general/alias_suffixes": ends("intervals for open -- .* count:2 .*"),
        "general/regex": ends('opened "?archive.tar.gz"?', arguments="tar.gz"),
        "io/disktop": live(rf"0 <pid> {NUMBER} workload <disk> W 3145728",
                           rf"0 <pid> {NUMBER} workload <disk> R 2097152"),
        "io/inodewatch": ends(r"workload\(<pid>\) vfs_write <kernel_device>/<inode>",
                              r"workload\(<pid>\) vfs_read <kernel_device>/<inode>",
                              arguments="<major> <minor> <inode>"),
        "io/inodewatch2": ends(r"workload\(<pid>\) notify_change <kernel_device>/<inode> 100640 0",
                               arguments="<major> <minor> <inode>"),
        "io/iodevstats": ends("workload <major>, <minor> 1 2048 2097152 1 3072 3145728"),
        "io/iostats": ends(r"workload 2 \d+ 0 \d+ \d+ 3072 \d+"),
        "io/iotop": live(r"workload 2048 \d+", r"workload \d+ 3072"),
        "io/slowvfs": ends(r"workload\[<pid>\] \d+ <folder>/data", arguments="-G sloth=0"),
        "io/traceaio": ends(r"iocb\[ 0\]=\w+, fd=<fd>, opcode=0, offset=1024, nbytes=512, buf=\w+",
                            arguments="-x <pid>"),
        "io/traceio": live("<pid> workload r: 2 MiB w: 3 MiB"),
    }),
    (system.files, {
        "io/traceio2": ends(r"workload\(<pid>\) vfs_write <kernel_device>", arguments="<device>"),
    }),
    (system.disk, {
        "general/graphs": live("plot .*"),
        "io/deviceseeks": ends("Device: <disk>", r"64 \|@+ 4", arguments="<disk>"),
        "io/ioblktime": ends(rf"<disk> R {NUMBER} 5 {NUMBER}", rf"<disk> W {NUMBER} 1 {NUMBER}"),
        "io/mbrwatch": ends(r"device <disk> sector 0 \w+, process workload\[<pid>\]",
                            r"0x\w+ : submit_bio_noacct.*"),
        "lwtools/biolatency-nd": ends(r"\d+ \|@+ \d+"),
        "lwtools/bitesize-nd": ends(r"process name: workload\n(.*\n){3}8192 \|@+ 6"),
    }),
    (system.memory, {
        "general/measureinterval": ends(
            r"id=workload\n[1-9]\d*",
            arguments="gettimeofday_us() tid() @sum vm.pagefault vm.pagefault.return execname()"),
        "memory/hugepage_clear_delays": ends(r"workload\( ?<pid>\) count=[1-9].*"),
        "memory/hw_watch_sym": ends("vm_dirty_ratio value is accessed",
                                    arguments="--all-modules vm_dirty_ratio"),
        "memory/numa_faults": ends(r"workload <pid> \d+ [1-9]\d* .*"),
        "memory/overcommit": ends(
            rf"overcommit blocked malloc, process workload \(<pid>\), {1 << 28} pages"),
        "memory/pfaults": ends(r"\d+:<pid>:<page>d:w:minor:\d+"),
        "memory/vm.tracepoints": live(r"Process:workload\nSlab_size:\d+ Count:[1-9]\d*"),
    }),
    (system.processes, {
        "general/also_ran": metrics("also_ran", r'usage_count.*,path="/bin/sleep". 1'),
        "lwtools/execsnoop-nd": ends(f"{DATE} 0 <pid> <child> sleep /bin/sleep 600"),
        "lwtools/killsnoop-nd": ends(r"<pid> workload 9 <child> -?\d+"),
        "process/chng_cpu": ends(r"thread <pid> \(workload\) context switched on cpu1 state: 0",
                                 arguments="workload"),
        "process/forktracker": ends(rf"{DATE} : workload \(<pid>:<pid>\) created <child>:<child>",
                                    rf"{DATE} : workload \(<child>\) is exec'ing \"/bin/sleep\""),
        "process/migrate": ends(r"thread <pid> \(workload\) is migrating from 0 to 1",
                                arguments="workload"),
        "process/procmod_watcher": ends(
            r'[\d.]+: EXEC: \( ?<child>\) workload: file "/bin/sleep".*'),
        "process/pstrace_exec": ends(r"workload\(<child>\) workload\(<pid>\) .*",
                                     arguments="sleep"),
        "process/pstree": ends(r'PID<child>_\d . label="\(<child>\) /bin/sleep" .*',
                               arguments="-x <pid>"),
        "process/rlimit_nofile": ends(rf"{DATE} workload\(<pid>\) open: 64 - max: 64 Hit: EMFILE"),
        "process/sig_by_pid": ends("<pid> workload <pid> workload SIGUSR1 5"),
        "process/sig_by_proc": ends("workload workload SIGUSR1 5", "workload sleep SIGKILL 1"),
        "process/sigkill": ends(r"SIGKILL was sent to sleep \(pid:<child>\) by workload uid:0"),
        "process/sigmon": ends("<pid> workload <pid> workload 10 SIGUSR1",
                               arguments="SIGUSR1 -x <pid>"),
        "process/spawn_seeker": ends(r"workload 1 \(.*"),
    }),
    (system.tracing_child, {
        "process/noptrace": ends(r"workload\[<child>\] ptrace\(0\) blocked: rc=-1",
                                 arguments="-g -x <pid>"),
    }),
    (network.loopback, {
        "general/socket-events": ends(
            r"Socket <client_fd> connect, wait \d+ us, send .*",
            r"Socket <client_fd> wait .* recv 7 bytes in \d+ us", "Socket <client_fd> close",
            arguments="-x <pid>"),
        "lwtools/accept2close-nd": ends(rf"{DATE} <pid> workload \d+ \d+ ms"),
        "network/connect_stat": ends(r"127.0.0.1: workload \(<pid>\),0,0 -> .*",
                                     arguments="127.0.0.1"),
        "network/dropwatch": live("1 packets dropped at __udp4_lib_rcv"),
        "network/net_xmit_json": ends(r'.*"__id": "lo", "xmit_count": [1-9].*', arguments="lo",
                                      query="cat /proc/systemtap/net_xmit_json/data.json"),
        "network/netfilter_summary": ends("127.0.0.2 --> 127.0.0.3 : 3 packets, 117 total bytes"),
        "network/netfilter_summary_json": ends(
            '.*127.0.0.2 --> 127.0.0.3", "packets": 3, "bytes": 117.*',
            query="cat /proc/systemtap/netfilter_summary_json/data.json"),
        "network/nettop": ends(r"<pid> 0 lo [1-9]\d* [1-9]\d* \d+ \d+ workload"),
        "network/packet_contents": ends(r"Length: 39\nHex: 45000027\w+" + b"eleven byte".hex()),
        "network/tcp_connections": ends("0 workload <pid> <port> 127.0.0.1"),
        "network/tcp_init_cwnd": ends(r"counts\[10,10\] @count=(0x)?[1-9].*", arguments="-g"),
        "network/tcp_retransmission": ends(
            r"127.0.0.1:<client_port> => 127.0.0.1:<port> STATE:TCP_ESTABLISHED RTO:\d{3} \(ms\)"),
        "network/tcp_trace": ends("127.0.0.1:<client_port> 127.0.0.1:<port>.*",
                                  arguments="127.0.0.1:*-127.0.0.1:*"),
        "network/tcpdumplike": ends("127.0.0.1 127.0.0.1 <client_port> <port> 0 0 0 0 1 0",
                                    "127.0.0.3 127.0.0.2 <udp_port> <sender_port> UDP"),
        "network/who_sent_it": ends(r"workload\[<pid>\] sent packet to 127.0.0.3:<udp_port>",
                                    arguments="-G the_dport=<udp_port>"),
    }),
    (network.two_datagrams, {
        "network/netfilter_drop": ends("1 UDP packets dropped, 33 total bytes", "came second",
                                       arguments="-g UDP 1", query="echo came <received>"),
    }),
    (network.device, {
        "network/netdev": ends("Registering netdev_name spare", "Unregistering netdev spare",
                               "Changing MTU on device spare from 1500 to 1400",
                               "Device spare entering in promiscuous mode",
                               "Changing MAC address on device spare from 02:00:00:00:00:06 to "
                               "02:00:00:00:00:07"),
    }),
    (network.bridge, {
        "network/stp_dump": ends(
            f".*STP Protocol ID 0, Version ID 0, Flags 1, bridge-id {network.LEFT_MAC}",
            "Message Age 1s, Max-Age 20s, Hello-time 2s, Forward-delay 15s",
            "Root-id 02:00:00:00:00:01, Root-pathcost 19"),
    }),
    (nfs.nfs4, {
        "io/nfs_func_users": {},
        "network/nfsd-recent": ends(rf"{DATE} 127.0.0.1:\d+ nfsd\..*"),
        "network/nfsd-trace": ends(r".* 127.0.0.1:\d+ nfsd.proc4.remove .* <folder>/export/second"),
        "network/nfsd_unlink": ends("address 127.0.0.1 unlinks second.*"),
        "network/nfsdtop": live("removes : 1",
                                r"client writes bytes\n127.0.0.1:\d+ (1 5000|2 70536|3 105000)"),
    }),
    # tests/stages/examples.py has built these, with their own arguments.
    (system.disk, {"io/iostat-scsi": live(r"<disk> [\d.]+ .* [1-9]\d* \d+")}),
    (system.terminal, {"io/ttyspy": live(r".* typed.*")}),
    (system.holding, {
        "process/pfiles": ends("<folder>/held", "sockname: AF_INET 127.0.0.1 port: <port>",
                               arguments="-x <pid>"),
        "process/plimit": ends("open files <init_limits>"),
        "process/psig": ends("USR2 ignored", arguments="-x <pid>"),
    }),
    # These read much of the kernel's debug info.
    (system.calls, {
        "profiling/linetimes": ends(r"kernel do_nanosleep call count: [1-9]\d*",
                                    arguments="kernel do_nanosleep"),
    }),
    (system.proc_file, {
        "general/callgraph": ends(r"\d+ workload\(<pid>\): ?->proc_sys_read",
                                  arguments="""'kernel.function("proc_sys_*")'"""),
        "general/para-callgraph": ends(r"\d+ workload\(<pid>\): ?<-proc_sys_read return=0x3",
                                       arguments=f"""{PROC} 'kernel.function("vfs_read")'"""),
        "general/para-callgraph-verbose": ends(
            r"\d+ workload\(<pid>\): ?->proc_sys_read iocb=\{.*",
            r"\d+ workload\(<pid>\): ?<-proc_sys_read return=0x3",
            arguments=f"""{PROC} 'kernel.function("vfs_read")'"""),
        "general/varwatch": ends(
            r"workload\[<pid>\] .*do_sys_openat2@.* \$\$vars:\ndfd=0xf+9c .*",
            arguments="""-w 'kernel.statement("do_sys_openat2@fs/open.c:*")' $$vars"""),
        "general/whythefail": ends(
            r"workload\[<pid>\] kernel function\(do_sys_openat2\) \$return: -2",
            "exit-hit count: 2", arguments="kernel do_sys_openat2 '$return < 0' -x <pid>"),
    }),
    (system.memory, {
        "profiling/functioncallcount": ends(r"handle_mm_fault [1-9]\d*", arguments="-w *@mm/*.c"),
    }),
    (network.two_datagrams, {
        "network/socket-trace": ends(r"\d+ workload\(<pid>\): -> __sys_sendto"),
    }),
    (system.busy, {
        "process/cycle_thief": ends(r"task <pid> on processor \(us\):\n.*\n(.*\n)*\d+ \|@+ \d+",
                                    arguments="-x <pid>"),
        "process/proctop": live(r"<pid> workload \w+ [1-9]\d{6,} [1-9]\d{6,} .*"),
        "process/schedtimes": ends(r"workload: <pid> [1-9]\d{5,} .*"),
        "process/sched-latency": live(r"pid:<pid> prio:120\n.*\n(.*\n){0,3}\d+ \|@+ \d+"),
        "profiling/periodic": ends(r"process kcompactd0\(\d+\) [5-9]\d{5} \d+ \d+",
                                   arguments="--all-modules"),
        "profiling/pf2": live(r"chacha_\w+ \d+"),
        "profiling/sched_switch": ends(r".* ==> <pid>: 120:R workload", arguments="pid <pid>"),
        "profiling/thread-times": ends(r"workload <pid> .*"),
    }),
    (system.busy, {
        "profiling/fileline-profile": ends(r"k:\S*chacha\S*\.[chS]:\d+ \d+",
                                           arguments="--all-modules --ldd"),
        "profiling/pf3": live(r"k:kernel:chacha_\w+ \d+", arguments="--all-modules --ldd"),
        "profiling/pf4": ends(
            r"\d+ hits on cpu \d\nchacha_\w+\+.*\n(.*\n){0,2}"
            r"get_random_bytes_user\+.*\nvfs_read\+.*",
            arguments="--all-modules --ldd -x <pid>"),
    }),
]
