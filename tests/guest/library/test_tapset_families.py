# SPDX-License-Identifier: GPL-2.0-or-later
"""More families of the tapset, against workloads with known behaviour and the kernel's counters."""

import json
import re
import shutil
from pathlib import Path

import pytest
from helpers import Trace, by_architecture, tracectl
from kernel_features import is_refused, needs_module_types
from observers import Observer, observe
from workloads import mibs, network, nfs, system

pytestmark = pytest.mark.no_debuginfo

# Without those that only gather others, or give them another name.
NFS_ALIASES = ("nfs.fop.{open,flush,release,fsync,llseek,read,write,sendfile,mmap,lock},"
               "nfs.fop.check_flags,nfs.aop.{readpage*,write*,set_page_dirty,release_page},"
               "nfs.proc.{l*,c*,o*,read*,rel*,rem*,ren*,w*,h*},nfs.proc.{read,open}.return,"
               "nfsd.{dispatch,open,close,lookup,read,write,commit,create*,unlink,rename},"
               "nfsd.{proc3,proc4}.*,nfsd.{read,rename}.return,nfsd.proc.write.return,"
               "sunrpc.clnt.{b*,c*,res*,s*},sunrpc.sched.{d*,ex*,n*,rel*},"
               "sunrpc.svc.{a*,c*,d*,p*,rec*,reg*,s*},sunrpc.clnt.call_*.return")


def check(workload, script, *lines):
    """Handlers that start with MINE ignore other processes."""
    path = Path("family.stp").resolve()
    path.write_text(script.replace("MINE", "if (pid() != target()) next;"))
    problem, = observe(workload, [Observer(path, "-x <pid> -w -DMAXERRORS=1000", lines)])
    assert not problem, problem


def reading_all_variables(families):
    """Probes that fail if a variable cannot be read; and each alias's name, if it fires."""
    script = "global hits probe end { foreach (name in hits) println(name) }"
    for line in tracectl("probes", "-L", families).stdout.splitlines():
        values = ", ".join(["0", *re.findall(r" (\w+):(?:long|string)\b", line)])
        alias = line.split()[0]
        script += f'\nprobe {alias} {{ hits["{alias}"] <<< strlen(sprint({values})) }}'
    return script


@needs_module_types
@pytest.mark.parametrize("version", [3, 4])
def test_nfs(version):
    if is_refused("nfs.fop.open", "ino"):
        return
    script = r"""
        probe nfs.fop.write_iter {
            println("fop.write ", file_name, " ", ino, " ", pos, " ", count)
        }
        probe nfs.fop.llseek { println("fop.llseek ", offset, " ", whence_str) }
        probe nfs.fop.lock { println("fop.lock ", fl_start, " ", fl_end) }
        probe nfs.aop.write_end { println("aop.write_end ", offset, " ", to, " ", wsize) }
        probe nfs.proc.write {
            println("write ", ip_ntop(server_ip), " ", prot, " ", version, " ", size)
        }
        probe nfs.proc.read_done { println("read_done ", count) }
        probe nfs.proc.rename { println("rename ", old_name, " ", new_name) }
        probe nfsd.proc.write { println(name, " ", client_ip, " ", uid, " ", offset, " ", count) }
        probe nfsd.proc.rename { println(name, " ", filename, " ", tname) }
        probe nfsd.proc.remove.return { println(name, " ", retstr) }
        probe nfsd.lookup.return { println(name, " ", retstr) }
        probe nfsd.unlink { println(name, " ", filename) }
        probe nfsd.read { println(name, " ", d_name(fh->fh_dentry), " ", offset) }
        probe nfsd.create { println(name, " ", filename, " ", type == 0040000) }
        probe sunrpc.clnt.call_async { println(name, " ", progname, " ", port, " ", procname) }
        probe sunrpc.svc.process {
            println(name, " ", ip_ntop(peer_ip), " ", rq_prog, " ", rq_vers)
        }
        """ + reading_all_variables(NFS_ALIASES)
    check({3: nfs.nfs3, 4: nfs.nfs4}[version], script,
          "fop.write first <inode> 0 5000", "fop.llseek 77 SEEK_SET", "fop.lock 10 29",
          "aop.write_end 0 4096 65536", f"write 127.0.0.1 6 {version} 5000", "read_done 5000",
          "rename first second", rf"nfsd.proc{version}.write 127.0.0.1:\d+ 0 0 5000",
          f"nfsd.proc{version}.rename first second", f"nfsd.proc{version}.remove.return NFS_OK",
          "nfsd.lookup.return NFSERR_NOENT", "nfsd.unlink second", "nfsd.read first 0",
          "nfsd.create folder 1", "sunrpc.clnt.call_async nfs 2049 WRITE",
          f"sunrpc.svc.process 127.0.0.1 100003 {version}",
          "nfs.proc.commit_done", "nfsd.commit", "nfs.aop.writepage", "nfs.aop.readpages",
          "nfs.fop.mmap", "nfsd.open", "sunrpc.sched.release_task", "sunrpc.clnt.shutdown_client")


@needs_module_types
def test_scsi_and_the_io_scheduler():
    if is_refused("scsi.ioentry", "lun"):
        return
    check(system.disk, r"""
        @define address %( sprintf("%d %d %d %d", host_no, channel, dev_id, lun) %)
        probe scsi.ioentry { println("entry ", disk_major, ":", disk_minor, " ", device_state_str) }
        probe scsi.iodispatching {
            println(@address, " ", data_direction_str, " ", request_bufflen)
        }
        probe scsi.iocompleted { println(@address, " ", goodbytes, " ", req_addr in taken) }
        global taken
        probe ioscheduler.elv_next_request { taken[rq] = 1 println("next ", disk_major) }
        """ + reading_all_variables("scsi.**"),
          "entry <numbers> RUNNING", "<address> FROM_DEVICE 8192", "<address> TO_DEVICE 8192",
          "<address> 8192 1", "next 8", "scsi.iodone")


def test_mibs_agree_with_the_kernels_counters():
    counters = {
        "ipmib.Ip": "InReceives InAddrErrors InUnknownProtos ForwDatagrams OutRequests "
                    "ReasmReqds ReasmTimeout FragOKs FragFails",
        "ipmib.IpExt": "InNoRoutes",
        "tcpmib.Tcp": "ActiveOpens PassiveOpens AttemptFails EstabResets OutRsts RetransSegs",
        "linuxmib.TcpExt": "DelayedACKs ListenOverflows ListenDrops",
    }
    script = """
        function ipmib_filter_key(skb, op, is_local) { return 7 }
        function tcpmib_filter_key(sk, op) { return 7 }
        function linuxmib_filter_key(sk, op) { return 7 }
        probe ipmib.InDiscards { error("nothing was discarded") }
        probe kernel.function("ip_local_deliver").call {
            printf("%d %x %x\\n", ipmib_get_proto($skb), ipmib_local_addr($skb, 0),
                   ipmib_remote_addr($skb, 0))
        }"""
    lines = ["253 c0000201 c0000202"]
    for prefixes, names in counters.items():
        family, group = prefixes.split(".")
        for name in names.split():
            script += f'\nprobe {family}.{name} {{}} probe end {{ println("{name} ", {name}[7]) }}'
            lines.append(f"{name} (?!0)<{group}_{name}>")
    check(mibs.snmp, script, *lines)


def test_arp_and_bridge():
    check(network.bridge, """
        probe netfilter.arp.* {
            printdln(" ", pn(), pf, indev_name . outdev_name, ar_op, ar_sha, ar_sip, ar_tip)
        }
        probe netfilter.bridge.forward {
            printdln(" ", pf, indev_name, outdev_name, protocol, br_rid, br_bid, br_poid)
        }""" + reading_all_variables("netfilter.**"),
          f"netfilter.arp.in arp switch 1 {network.LEFT_MAC} 192.0.2.2 192.0.2.1",
          f"netfilter.arp.out arp switch 2 {network.BRIDGE_MAC} 192.0.2.1 192.0.2.2",
          f"bridge port1 port2 {0x42} {0x1000} {0x2000} {0x8001}",
          f"bridge port1 port2 {0x806} 0 0 0", "netfilter.bridge.local_in",
          "netfilter.bridge.local_out", "netfilter.bridge.post_routing", "netfilter.arp.forward")


def test_json_files():
    trace = Trace(r"""
        probe begin {
            json_add_string_metric("greeting", "A \"word\"")
            json_add_array("squares", "")
            json_add_array_numeric_metric("squares", "area", "Side by side", "count")
            try { json_add_array("greeting", "") } catch (why) { println(why) }
        }
        probe json_data {
            @json_output_data_start
            @json_output_string_value("greeting", "a\"\\\n")
            for (side = 0; side < 100; side++)
                @json_output_array_numeric_value("squares", side, "area", side * side)
            @json_output_data_end
        }""", "--name", "shapes")
    folder = Path("/proc/systemtap/shapes")
    assert json.loads((folder / "data.json").read_text()) == {
        "greeting": 'a"\\\n', "squares": [{"__id": str(n), "area": n * n} for n in range(100)]}
    assert json.loads((folder / "metadata.json").read_text()) == {"prefix": "shapes", "metrics": [
        {"name": "greeting", "pointer": "/greeting", "type": "string", "description": 'A "word"'},
        {"name": "squares", "pointer": "/squares", "type": "array", "description": "",
         "index": "/__id", "metrics": [{"name": "area", "pointer": "/area", "type": "integer",
                                        "description": "Side by side", "units": "count"}]}]}
    assert trace.stop() == "the JSON metric 'greeting' has been added already\n"


def test_signals():
    check(system.signals, """
        global checked
        probe signal.check_ignored { checked[tid()] = sig_name }
        probe signal.check_ignored.return { MINE println("ignored ", checked[tid()], " ", retstr) }
        probe signal.wakeup { MINE println("wakeup ", pid_name, " ", sig_pid) }
        probe signal.send.return { MINE println("sent ", shared, " ", retstr) }
        probe signal.force_segv { println("forced ", sig_name, " ", sig_pid) }""",
          "ignored SIGUSR2 1", "ignored SIGTERM 0", "wakeup sleep <sleeper>", "sent 1 0",
          "forced SIGSEGV <child>")


def test_registers_and_memory():
    names = by_architecture(x86_64=("rdi", "esi"), arm64=("x0", "w1"))
    check(system.files, r"""
        probe syscall.pread.return {
            MINE println("call ", int_arg(1), " ", ulong_arg(3), " ", retstr)
        }
        probe kernel.function("vfs_read") {
            MINE
            if ($count != 2097152) next
            println("arguments ", pointer_arg(1) == $file, " ", ulong_arg(3), " ",
                    register("%s") == $file, " ", u_register("%s") == ($buf & 0xffffffff))
            println("kernel ", kernel_string($file->f_path->dentry->d_name->name), " ",
                    kernel_long(&$file->f_inode->i_size), " ", kernel_string(0, "none"))
            println("number ", syscall_name(_stp_syscall_nr()), " ", stack_used() < 4096)
        }
        probe kernel.function("chmod_common") { MINE println("mode ", u32_arg(2) & 0777) }
        probe syscall.io_submit {
            MINE println("user ", user_uint32(user_long(iocbpp_uaddr) + 20), " ",
                         user_int64(user_long(iocbpp_uaddr) + 40), " ", user_string(8, "none"))
        }""" % names,
          "call <fd> 2097152 2097152", "arguments 1 2097152 1 1", "kernel data 3145728 none",
          "number pread64 1", f"mode {0o640}", "user <fd> 1024 none")


def test_tapsets_that_applications_install():
    """They are in the form of QEMU's, and lie beside a file that redefines a name of ours."""
    folder = Path("/usr/share/systemtap/tapset")
    (folder / "linux").mkdir(parents=True)
    try:
        (folder / "app.stp").write_text("""
            probe app.system.exit = process("/bin/true").library("libc.so.6").function("exit").call
            { status = int_arg(1); }
            function pid() { return -1 }""")
        (folder / "app-log.stp").write_text("""
            probe app.system.log.exit = app.system.exit ? { printf("%s\\n", app_text(status)) }""")
        (folder / "app-text.stp").write_text('function app_text(n) { return sprint("exit ", n) }')
        (folder / "unrelated.stp").write_text("this would give a warning")
        (folder / "linux/own.stp").write_text("probe app.system.log.own = begin { println(1) }")
        done = tracectl("attach", "-c", "/bin/true", "-e",
                        "probe app.*.log.* { println(pid() == target()) }")
        assert (done.stdout, done.stderr) == ("exit 0\n1\n", "")
        assert tracectl("probes", "app.*.exit").stdout == "app.system.exit\n"
    finally:
        shutil.rmtree(folder.parent)
