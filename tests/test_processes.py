"""What only a process of its own can show: signals, pipes, full disks and start-up."""

import os
import resource
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from conftest import BIN, COMMANDS, MAMMALS, write

TRAIN = [BIN / "poincare", "-graph", MAMMALS, "-dimension", "10", "-epochs", "1"]


def finish(*words, **options):
    return subprocess.run(words, capture_output=True, text=True, timeout=300, **options)


def files_here():
    return {path.name: path.read_text() for path in Path().iterdir()}


@pytest.mark.parametrize("name", COMMANDS)
def test_help_loads_no_numerical_library(name):
    result = finish(sys.executable, "-X", "importtime", BIN / name, "-h")
    assert (result.returncode, result.stdout[:6]) == (0, "Usage:")
    assert not any(module in result.stderr for module in ("numpy", "numba", "pyarrow"))


@pytest.mark.parametrize(("number", "code"), [(signal.SIGINT, 130), (signal.SIGTERM, 143)])
def test_a_signal_leaves_the_old_output_and_nothing_else(number, code):
    write("v.csv", "old")
    command = [*TRAIN, "-output-vectors", "v.csv", "-epochs", "1000000", "-threads", "2"]
    with subprocess.Popen(
        command,
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        next(line for line in process.stderr if "Epoch took" in line)
        process.send_signal(number)
        assert "Traceback" not in process.communicate(timeout=60)[1]
    assert process.returncode == code
    assert files_here() == {"v.csv": "old"}


def test_a_write_that_fails_halfway_leaves_the_old_output():
    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))

    finish(*TRAIN, "-output-vectors", "/dev/null")  # The limit would also stop the kernel cache.
    result = finish(*TRAIN, "-output-vectors", write("v.csv", "old"), preexec_fn=limit_file_size)
    assert result.returncode == 1
    assert result.stderr.endswith("Error: v.csv: cannot be written: File too large\n")
    assert files_here() == {"v.csv": "old"}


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
