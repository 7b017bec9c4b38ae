# SPDX-License-Identifier: GPL-2.0-or-later
"""DWARF that is not simply in the file: split off, or on a debuginfod server."""

import http.server
import shutil
import threading
from pathlib import Path

import configs
import pytest
from helpers import (FIXTURES, RELEASE, VMLINUX, Trace, daemon_using_debuginfod, run, tracectl,
                     wait_for)
from readers import build_id

SPLIT = FIXTURES / "split"
NOTES = """probe process.function("note") { println($k) }
           probe process.function("work") { println($$parms); print_ubacktrace_fileline() }"""


def check_notes(output):
    """split_main.c calls note() once inlined and once not, and work() from an inlined function."""
    lines = output.splitlines()
    assert lines[:3] == ["1", "2", "k=0x4d"]
    assert "split_work.c" in lines[3] and "start_work" in lines[4] and "main" in lines[5]


@pytest.mark.parametrize("build", ["dwo", "dwp", "zstd"])
def test_sites_variables_and_frames(build):
    check_notes(tracectl("attach", "-c", SPLIT / build, "-e", NOTES).stdout)


def test_a_missing_or_stale_dwo_file_is_named():
    program = Path(shutil.copy(SPLIT / "dwo", ".")).resolve()
    script = 'probe process.function("work") { println($$parms) }'
    assert "dwo-work.dwo is missing" in tracectl("attach", "-c", program, "-e", script,
                                                 status=1).stderr
    shutil.copy(SPLIT / "dwo-main.dwo", "dwo-work.dwo")
    assert "dwo-work.dwo is damaged or of another build" in tracectl(
        "attach", "-c", program, "-e", script, status=1).stderr


def test_parms_without_debug_info_are_not_empty():
    run("eu-strip", "-g", "-o", "program", SPLIT / "zstd")
    script = 'probe process.function("%s") { println($$parms) }'
    refused = tracectl("attach", "-c", "./program", "-e", script % "work", status=1)
    assert "has no debug information" in refused.stderr
    warned = tracectl("attach", "-c", "./program", "-e", script % "wor*")
    assert warned.stdout == "?\n" and "has no debug information" in warned.stderr


class Server(http.server.ThreadingHTTPServer):
    """On the guest's loopback. Until a file is offered, it is answered with an error."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.files, self.asked = {}, []

    def offer(self, path):
        self.files[f"/buildid/{build_id(path)}/debuginfo"] = Path(path).resolve()


class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.asked.append(self.path)
        if not (path := self.server.files.get(self.path)):
            self.send_error(503)
            return
        self.send_response(200)
        self.send_header("Content-Length", str(path.stat().st_size))
        self.end_headers()
        with open(path, "rb") as file:
            self.connection.sendfile(file)


@pytest.fixture
def server():
    server = Server()
    threading.Thread(target=server.serve_forever, daemon=True).start()
    with daemon_using_debuginfod(server.server_port):
        yield server
        configs.remove_configs()
    server.shutdown()
    for fetched in Path("/var/cache/tracectl/debuginfod").glob("*/debuginfo"):
        fetched.unlink()


@pytest.fixture
def stripped():
    run("eu-strip", "-o", "program", SPLIT / "zstd")
    return Path("program").resolve()


@pytest.mark.full
def test_a_script_gets_dwarf_from_a_server_that_failed_before(server, stripped):
    failed = tracectl("attach", "-c", stripped, "-e", NOTES, status=1)
    assert f"cannot fetch the debug file of build-id {build_id(stripped)}" in failed.stderr
    server.offer(SPLIT / "zstd")
    check_notes(tracectl("attach", "-c", stripped, "-e", NOTES).stdout)


@pytest.mark.full
def test_a_configured_trace_is_armed_once_the_server_has_its_file(server, stripped):
    configs.configure("notes", f'probe process("{stripped}").function("work") {{ println($k) }}')
    configs.reload(status=None)
    wait_for(lambda: server.asked, "a request")
    configs.wait_for_state("notes", "failed")
    server.offer(SPLIT / "zstd")
    configs.wait_for_state("notes", "running")


@pytest.mark.full
def test_a_translation_without_the_daemon_asks_the_users_server(server, stripped):
    server.offer(SPLIT / "zstd")
    listed = run("env", f"DEBUGINFOD_URLS=http://127.0.0.1:{server.server_port}",
                 f"XDG_CACHE_HOME={Path.cwd()}", "tracectl", "attach", "-r", RELEASE, "-L",
                 f'process("{stripped}").function("work")')
    assert "$k:int" in listed.stdout
    assert list(Path.cwd().glob("tracectl/objects/debuginfod/*/debuginfo"))


@pytest.mark.full
def test_a_modules_dwarf_comes_from_a_server(server):
    module = Path(run("modinfo", "-n", "specimen").stdout.strip())
    server.offer(shutil.copy(module, "."))
    run("eu-strip", "-g", module)
    run("modprobe", "specimen")
    try:
        trace = Trace('probe module("specimen").function("specimen_run").label("done") '
                      "{ println($input) }")
        Path("/sys/module/specimen/parameters/run").write_text("7")
        assert trace.stop() == "7\n"
    finally:
        run("modprobe", "-r", "specimen")
        shutil.copy("specimen.ko", module)


@pytest.fixture
def hidden_vmlinux():
    folders = [VMLINUX.parent, Path("/usr/lib/debug/lib/modules")]
    Path("vmlinux").touch()
    run("mount", "--bind", VMLINUX, "vmlinux")
    for folder in folders:
        run("mount", "-t", "tmpfs", "none", folder)
    yield Path("vmlinux")
    for folder in [*folders, "vmlinux"]:
        run("umount", "--lazy", folder)


@pytest.mark.full
@pytest.mark.timeout(600)
def test_the_kernels_dwarf_comes_from_a_server(hidden_vmlinux, server):
    server.offer(hidden_vmlinux)
    script = """probe kernel.function("do_sys_openat2@fs/open.c") {
                    if (pid() == target() && $dfd == -100) println(user_string($filename))
                }"""
    assert "/etc/hostname\n" in tracectl("attach", "-c", "cat /etc/hostname", "-e", script).stdout
    assert server.asked == list(server.files)
