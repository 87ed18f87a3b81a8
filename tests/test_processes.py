"""What only a process of its own can show: signals, pipes, full disks and start-up."""

import contextlib
import os
import resource
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
from conftest import BIN, COMMANDS, MAMMALS, ROOT, files_here, write

from embedgraph.compute import cgroups
from embedgraph.compute.memory import allowed_bytes
from embedgraph.compute.threads import usable_cores
from embedgraph.files.vectors import read_vectors

TRAIN = [BIN / "poincare", "-graph", MAMMALS, "-dimension", "10", "-epochs", "1"]


def finish(*words, **options):
    return subprocess.run(words, capture_output=True, text=True, timeout=300, **options)


@contextlib.contextmanager
def started(*words, **options):
    def as_in_a_terminal():
        for number in (signal.SIGINT, signal.SIGHUP):
            signal.signal(number, signal.SIG_DFL)

    options |= {"stderr": subprocess.PIPE, "text": True, "preexec_fn": as_in_a_terminal}
    with subprocess.Popen(words, **options) as process:
        try:
            yield process
        finally:
            process.kill()


def interrupt(process, number=signal.SIGINT):
    """The work would go on for ever, so the deadline can allow for a busy machine."""
    process.send_signal(number)
    process.wait(timeout=5)
    log = process.stderr.read()
    assert (process.returncode, "Traceback" in log) == (128 + number, False), log
    assert log.count("Interrupted.") == (number == signal.SIGINT)


def needs_namespaces():
    if not shutil.which("unshare") or finish("unshare", "-Urm", "true").returncode:
        pytest.skip("needs user namespaces")


@pytest.mark.parametrize("name", COMMANDS)
def test_help_loads_no_numerical_library(name):
    result = finish(sys.executable, "-X", "importtime", BIN / name, "-h")
    assert (result.returncode, result.stdout[:6]) == (0, "Usage:")
    assert not any(module in result.stderr for module in ("numpy", "numba", "pyarrow"))


@pytest.mark.parametrize(
    "line",
    [
        "poincare -output-vectors v -graph pipe",
        "line -output v -train pipe",
        "rsfk-knn -output-neighbors v -points pipe",
        "evaluate split --train v --held-out h --graph pipe",
    ],
)
def test_ctrl_c_while_reading(line):
    write("v", "old")
    os.mkfifo("pipe")
    name, *words = line.split()
    with started(BIN / name, *words) as process, Path("pipe").open("w"):
        interrupt(process)
    assert files_here() == {"v": b"old"}


@pytest.mark.parametrize(
    ("flags", "cue", "number"),
    [
        ("poincare -epochs 1000000 -threads 2", "Epoch took", signal.SIGINT),
        ("poincare -iterations 1000000 -verbose 1", "left", signal.SIGTERM),
        ("line -epochs 100000000 -verbose 1", "loss", signal.SIGHUP),
    ],
)
def test_a_signal_during_training(flags, cue, number):
    name, *words = flags.split()
    files = "-graph", MAMMALS, "-dimension", "10", "-output-vectors", write("v", "old")
    with started(BIN / name, *files, *words) as process:
        next(line for line in process.stderr if cue in line)
        interrupt(process, number)
    assert files_here() == {"v": b"old"}


def test_ctrl_c_while_compiling():
    cold = os.environ | {"NUMBA_CACHE_DIR": "cache"}
    with started(*TRAIN, "-output-vectors", write("v", "old"), env=cold) as process:
        next(line for line in process.stderr if "Compiling" in line)
        time.sleep(0.3)
        interrupt(process)
    assert files_here() == {"v": b"old"}


def test_ctrl_c_between_two_outputs(rng):
    np.save("p.npy", rng.random((2000, 4)))
    write("n", "old")
    before, flags = files_here(), "-points p.npy -output-neighbors n -output-distances -"
    with started(BIN / "rsfk-knn", *flags.split(), stdout=subprocess.PIPE) as process:
        process.stdout.read(1)  # The rest is more than a pipe holds.
        assert len(files_here()) == 3
        interrupt(process)
    assert files_here() == before


def test_ctrl_c_inside_a_call_that_never_returns():
    script = """
import click, hashlib
from embedgraph.console.command import Command
from embedgraph.files.output.streams import open_output

@click.command(cls=Command)
def main():
    with open_output("v"):
        print(flush=True)
        hashlib.pbkdf2_hmac("sha512", b"", b"", 2**31 - 1)
main()
"""
    write("v", "old")
    with started(sys.executable, "-c", script, stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        time.sleep(0.1)
        interrupt(process)
    assert files_here() == {"v": b"old"}


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGINT])
def test_a_signal_at_every_line_of_writing_two_files(number):
    result = finish(sys.executable, ROOT / "tests" / "signal_at_each_line.py", str(int(number)))
    assert result.returncode == 0, result.stderr
    states = set(result.stdout.splitlines())
    expected = {"old old", "new new"}
    if number == signal.SIGKILL:
        expected |= {"old missing", "new missing"}
        states = {state.removesuffix(" litter") for state in states}
    assert states == expected


def test_a_write_that_fails_halfway_leaves_the_old_output():
    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))

    finish(*TRAIN, "-output-vectors", "/dev/null")  # The limit would also stop the kernel cache.
    options = {"preexec_fn": limit_file_size, "env": os.environ | {"TMPDIR": "."}}
    result = finish(*TRAIN, "-output-vectors", write("v.csv", "old"), **options)
    assert result.returncode == 1
    assert result.stderr.endswith("Error: v.csv: cannot be written: File too large\n")
    assert [(path.name, path.read_text()) for path in Path().iterdir()] == [("v.csv", "old")]


def test_a_disk_that_fills_up_keeps_the_old_output_and_the_run():
    needs_namespaces()
    script = 'mkdir disk && mount -t tmpfs -o size=64k none disk && printf old > disk/v && "$@"; '
    script += "echo $? $(ls -A disk) $(cat disk/v)"
    command = "unshare", "-Urm", "sh", "-c", script, "sh", *TRAIN, "-output-vectors", "disk/v"
    result = finish(*command, env=os.environ | {"TMPDIR": str(Path.cwd())})
    assert result.stdout == "1 v old\n"
    (spare,) = Path.cwd().glob("embedgraph-*/v")
    assert result.stderr.endswith(f"No space left on device; the vectors are in {spare} instead\n")
    assert read_vectors(str(spare)).values.shape == (1182, 10)


@pytest.mark.parametrize(
    "line", ["line -graph g -epochs 1 -output -", "evaluate --graph g --vectors v"]
)
def test_a_closed_pipe_is_reported(line):
    write("g", "a\tb\nb\tc\n")
    write("v", "a 0.1 0\nb 0.2 0\nc 0.3 0\n")
    name, *words = line.split()
    with started(BIN / name, *words, stdout=subprocess.PIPE) as process:
        process.stdout.close()
        assert process.stderr.read().endswith("cannot be written: Broken pipe\n")
        assert process.wait() == 1


def test_a_closed_stdout_is_refused_at_once():
    result = finish("sh", "-c", '"$@" >&-', "sh", *TRAIN, "-output-vectors", "-")
    assert result.stderr == "Error: -: cannot be written: Bad file descriptor\n"


@pytest.mark.parametrize("redirection", ["2>&-", "2>/dev/full"])
def test_losing_the_log_does_not_lose_the_run(redirection):
    flags = "-verbose", "1", "-output-vectors", "-"
    result = finish("sh", "-c", f'"$@" {redirection}', "sh", *TRAIN, *flags)
    assert (result.returncode, len(result.stdout.splitlines())) == (0, 1182)


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
def test_a_full_disk_is_reported():
    result = finish(*TRAIN, "-output-vectors", "/dev/full")
    assert (result.returncode, result.stderr[-24:]) == (1, "No space left on device\n")


def test_the_commands_work_in_a_pipe():
    vectors = finish(
        *TRAIN, "-graph", "-", "-output-vectors", "-", input=MAMMALS.read_text()
    ).stdout
    result = finish(BIN / "evaluate", "--graph", MAMMALS, "--vectors", "/dev/stdin", input=vectors)
    assert "1182 of the 1182 nodes" in result.stdout
    assert files_here() == {}


def test_a_job_too_big_for_memory_is_refused_with_both_figures():
    def limit_memory():
        resource.setrlimit(resource.RLIMIT_AS, (8 * 10**9, 8 * 10**9))

    write("g.tsv", "".join(f"{node}\troot\n" for node in range(400_000)))
    flags = "-graph", "g.tsv", "-dimension", "4096", "-output-vectors", "v.csv"
    result = finish(*TRAIN, *flags, preexec_fn=limit_memory)
    assert result.returncode == 1
    assert "needs about 13.2 GB of memory, but only" in result.stderr


@pytest.mark.parametrize(
    ("membership", "limits"),
    [
        ("0::/job/step", {"job/memory.max": "5000", "job/step/memory.max": "max"}),
        ("0::/job/step", {"job/memory.high": "5000", "job/step/memory.max": "9000"}),
        ("0::/job", {"job/memory.high": "max", "job/memory.max": "5000"}),
        ("4:memory:/job", {"memory/job/memory.limit_in_bytes": "5000"}),
        ("4:memory:/unseen", {"memory/memory.limit_in_bytes": "5000"}),
    ],
)
def test_the_limits_of_a_container_or_a_batch_job(membership, limits, monkeypatch, request):
    quota = {"cpu.max": "50000 100000", "cpu,cpuacct/cpu.cfs_quota_us": "-1"}
    for name, text in (limits | quota).items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        write(name, text)
    memberships = f"{membership}\n1:cpu,cpuacct:/\n0::/\n"
    monkeypatch.setattr(cgroups, "MEMBERSHIPS", Path(write("cgroup", memberships)))
    monkeypatch.setattr(cgroups, "HIERARCHY", Path())
    for remembered in (cgroups.memory_limits, cgroups.core_limits):
        remembered.cache_clear()
        request.addfinalizer(remembered.cache_clear)
    assert (allowed_bytes(), usable_cores()) == (5000, 1)


def test_parallel_first_runs_from_a_read_only_install():
    unprivileged = []
    if os.geteuid() == 0:  # Permissions do not bind root.
        needs_namespaces()
        unprivileged = ["unshare", "-U"]
    for package in ("embedgraph", "evaluate_cli"):
        shutil.copytree(ROOT / package, f"site/{package}", ignore=lambda *_: ["__pycache__"])
    installed = sorted(Path("site").rglob("*"))
    assert finish("chmod", "-R", "a-w", "site").returncode == 0
    assert finish(*unprivileged, "touch", "site/embedgraph/new").returncode == 1
    fresh = os.environ | {"PYTHONPATH": "site", "NUMBA_CACHE_DIR": "cache"}

    def split(run):
        words = f"split --graph {MAMMALS} --train train{run} --held-out held{run}".split()
        return *unprivileged, BIN / "evaluate", *words

    with started(*split(1), env=fresh) as first, started(*split(2), env=fresh) as second:
        for process in (first, second):
            log = process.stderr.read()
            assert (process.wait(), "Compiling" in log) == (0, True), log
    third = finish(*split(3), env=fresh)
    assert (third.returncode, "Compiling" in third.stderr) == (0, False)
    assert len({Path(f"train{run}").read_text() for run in (1, 2, 3)}) == 1
    assert sorted(Path("site").rglob("*")) == installed
    finish("chmod", "-R", "u+w", "site")


def test_the_kernel_cache_is_reused_and_survives_damage():
    script = "import logging, numpy; logging.basicConfig(level='INFO')\n"
    script += "from embedgraph.graph.alias import alias_table\n"
    script += "print(alias_table(numpy.array([0.0, 1.0])))"

    def compiles(folder):
        result = finish(sys.executable, "-c", script, env=os.environ | {"NUMBA_CACHE_DIR": folder})
        assert result.stdout == "[1 1]\n"
        return "Compiling" in result.stderr

    assert [compiles("cache"), compiles("cache")] == [True, False]
    (entry,) = Path("cache").glob("*/*/*")
    entry.write_bytes(entry.read_bytes()[:-50] + bytes(50))
    assert [compiles("cache"), compiles("cache")] == [True, False]
    assert compiles(write("no-folder", ""))
