"""Against a real scheduler and worker processes, all on the loopback address."""

import contextlib
import gc
import logging
import os
import re
import signal
import socket
import subprocess
import sys
from dataclasses import replace
from functools import partial
from pathlib import Path

import dask
import numpy as np
import psutil
import pytest
from conftest import BIN, files_here, run, write
from distributed import Client, LocalCluster
from manual import shown_commands, write_small_inputs
from test_shards import clustered, recall

from embedgraph import LINE, RSFK, FirstOrderLINE, RSFKTransformer
from embedgraph.compute.cluster import open_cluster
from embedgraph.compute.recycling import recycled, release_spare
from embedgraph.graph.graph import Graph
from embedgraph.line.dask import steps as cluster_steps
from embedgraph.line.run import run as run_line
from embedgraph.line.settings import LineSettings
from embedgraph.rsfk.run import make_backend
from embedgraph.rsfk.run import run as run_search
from embedgraph.rsfk.settings import SearchSettings
from embedgraph.rsfk.shards import tasks
from embedgraph.settings import Settings

LOOPBACK = {
    "host": "127.0.0.1",
    "dashboard_address": None,
    "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"},
    "silence_logs": logging.CRITICAL,
}
NODES = 2000


@pytest.fixture(scope="module")
def local():
    with LocalCluster(n_workers=2, threads_per_worker=1, memory_limit=0, **LOOPBACK) as cluster:
        yield cluster


@pytest.fixture
def client(local):
    # A dropped client's finaliser can block, and must not run in a new client's own thread.
    gc.collect()
    with Client(local, set_as_default=False) as client:
        resize(local, client, 2)
        yield client


def resize(local, client, count):
    local.scale(count)
    local.sync(local._correct_state)
    client.wait_for_workers(count)
    assert len(client.nthreads()) == count


@pytest.fixture
def edges(rng):
    """Enough for eight blocks."""
    pairs = (NODES * rng.random((140_000, 2)) ** 2).astype(np.uint32)
    np.savetxt("g.txt", np.column_stack([pairs, rng.integers(1, 9, len(pairs))]), "%d")
    return pairs


@pytest.mark.parametrize(
    "flags",
    [
        "-order 1 -directed 0",
        "-order 2 -checkpoint-interval 2",
        "-order both -dimension 16 -normalize 1 -walk-length 2 -epochs 9",
        "-order both -dimension 16 -input-vectors start -freeze-input-vectors 1",
    ],
)
def test_line_gives_the_same_bytes_as_alone(flags, client, edges, monkeypatch):
    monkeypatch.setattr(cluster_steps, "SWEEPS_BETWEEN_SAVES", 3)
    write("start", "".join(f"{node}{' 0.25 -0.5' * 8}\n" for node in range(0, 900, 7)))
    command = f"line -train g.txt -output v -output-format csv -dimension 8 -epochs 4 {flags}"
    run(command)
    alone = files_here()
    for path in Path().glob("v*"):
        path.unlink()
    assert "100.0%" in run(f"{command} -verbose 1 -scheduler {client.scheduler.address}").stderr
    assert files_here() == alone


def test_the_number_of_workers_changes_nothing(local, client, edges, rng):
    np.save("p.npy", points := clustered(rng, 12_000))
    search = "rsfk-knn -points p.npy -number-neighbors 8 -shard-size 4000 -output-neighbors n.npy"
    commands = f"{search} -output-distances d.npy", "line -graph g.txt -output v -size 8 -epochs 3"
    for command in commands:
        run(command)
    alone = files_here()
    assert recall(points, np.load("n.npy")) >= 0.99
    for count in (1, 3, 2):
        resize(local, client, count)
        for command in commands:
            result = run(f"{command} -scheduler {client.scheduler.address}")
            assert f"with {count} workers" in result.stderr
        assert files_here() == alone


def test_memory_is_recycled_only_when_no_view_of_it_is_left():
    release_spare()
    view = recycled((100, 16), np.float32)[3:]
    address = view.base.ctypes.data
    other = recycled((100, 16), np.float32)
    assert not np.shares_memory(view, other)
    del view
    assert recycled((101, 16), np.float32).ctypes.data == address


def killing_a_worker(client, at_call):
    """A progress callback, and the processes that it killed."""
    calls, killed = [], []

    def progress(*_):
        calls.append(None)
        if len(calls) == at_call:
            killed.append(min(client.run(os.getpid).values()))
            os.kill(killed[0], signal.SIGKILL)

    return progress, killed


def test_a_killed_worker_costs_line_only_time(client, edges, monkeypatch):
    monkeypatch.setattr(cluster_steps, "SWEEPS_BETWEEN_SAVES", 5)
    settings = LineSettings.of(preset="cpp", dimension=8, epochs=12)
    graph = Graph(np.arange(NODES), edges)
    progress, killed = killing_a_worker(client, at_call=13)
    with open_cluster(client, ".", Settings()) as cluster:
        vectors = run_line(
            graph, settings, None, cluster, lambda trainer: trainer.train(progress)
        ).vectors
    assert killed
    np.testing.assert_array_equal(vectors, run_line(graph, settings).vectors)


def test_a_killed_worker_costs_a_search_only_time(client, rng):
    points, settings = clustered(rng, 12_000), SearchSettings(number_neighbors=8)
    progress, killed = killing_a_worker(client, at_call=17)  # Once the first shard is done.
    with open_cluster(client, ".", Settings()) as cluster:
        found = run_search(points, replace(settings, shard_size=2000), None, cluster, progress)
    with open_cluster(None, ".", Settings()) as cluster:
        alone = run_search(points, replace(settings, shard_size=2000), None, cluster)
    assert killed
    np.testing.assert_array_equal(found.ids, alone.ids)
    np.testing.assert_array_equal(found.distances, alone.distances)


def test_the_classes_take_a_client_and_leave_it_open(client, edges, rng):
    def results(**where):
        points = clustered(np.random.default_rng(1), 500)
        return [
            LINE(dimension=8, epochs=2, **where).fit_transform(edges),
            FirstOrderLINE(8, 50, verbose=False, **where).fit_transform(edges[:99]),
            *RSFK(**where).find_nearest_neighbors(points, 5),
            RSFKTransformer(**where).fit_transform(points).toarray(),
        ]

    for spread, alone in zip(results(client=client), results(), strict=True):
        np.testing.assert_array_equal(spread, alone)
        assert spread.flags.writeable
    assert client.status == "running"
    assert list(files_here()) == ["g.txt"]


def test_the_manuals_cluster():
    write_small_inputs()
    lines = shown_commands("clusters.md")[1:]
    with socket.socket() as spare:
        spare.bind(("127.0.0.1", 0))
        port = str(spare.getsockname()[1])
    *servers, (name, *words) = [
        [word.replace("8786", port).replace("8787", "0") for word in line] for line in lines
    ]
    with contextlib.ExitStack() as stack:
        for (program, *flags), ready in zip(
            servers, ("Scheduler at", "Registered to"), strict=True
        ):
            server = subprocess.Popen([BIN / program, *flags], stderr=subprocess.PIPE, text=True)
            stack.enter_context(server)
            stack.callback(server.terminate)
            next(line for line in server.stderr if ready in line)
        assert "Working with 1 workers" in run(name, *words).stderr
    assert len(Path("vectors.csv").read_text().splitlines()) == 31


def test_a_workers_error_reaches_the_user(client, rng):
    points = clustered(rng, 3000)
    points[2345, 1] = np.nan
    np.save("p.npy", points)
    command = "rsfk-knn -points p.npy -shard-size 1000 -output-neighbors n.npy -scheduler"
    assert "p.npy: row 2345 is not finite" in run(command, client.scheduler.address, code=1).stderr
    assert list(files_here()) == ["p.npy"]


def refusal(address, code=1, flags=""):
    np.save("p.npy", np.eye(40))
    result = run(
        f"rsfk-knn -points p.npy -output-neighbors n {flags} -scheduler", address, code=code
    )
    assert list(files_here()) == ["p.npy"]
    return result.stderr


@pytest.mark.parametrize("address", ["tcp://127.0.0.1:{port}", "nonsense://127.0.0.1:{port}"])
def test_a_scheduler_that_does_not_answer(address, monkeypatch):
    monkeypatch.setattr("embedgraph.compute.cluster.PATIENCE_SECONDS", 0.3)
    with socket.socket() as ours:  # Bound, so that no other program has the port, but deaf.
        ours.bind(("127.0.0.1", 0))
        assert "no Dask scheduler answers" in refusal(address.format(port=ours.getsockname()[1]))


def test_a_scheduler_without_workers(monkeypatch):
    monkeypatch.setattr("embedgraph.compute.cluster.PATIENCE_SECONDS", 1)
    with LocalCluster(n_workers=0, **LOOPBACK) as empty:
        assert "has no worker" in refusal(empty.scheduler_address)


def test_a_cluster_has_no_gpu():
    with (
        pytest.raises(ValueError, match="must be cpu"),
        open_cluster("local", ".", Settings(device="cuda")),
    ):
        pass


def test_the_missing_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    assert "the extra 'distributed'" in refusal("local")


def test_a_worker_with_other_code(client, tmp_path_factory):
    other = write(tmp_path_factory.mktemp("other") / "__init__.py", "# Another release.")

    def point_at(origin):
        import embedgraph

        before, embedgraph.__spec__.origin = embedgraph.__spec__.origin, origin
        return before

    odd = [min(client.nthreads())]
    (before,) = client.run(point_at, str(other), workers=odd).values()
    try:
        assert f"{odd[0]} has another version" in refusal(client.scheduler.address)
    finally:
        client.run(point_at, before, workers=odd)


@pytest.mark.parametrize(
    ("hidden", "remedy"), [("p.npy", "put the input on"), ("embedgraph-scratch", "with -scratch")]
)
def test_a_worker_on_another_file_system(hidden, remedy, client):
    def hide():
        def open_unless_hidden(path, *arguments, **options):
            if hidden in str(path):
                raise FileNotFoundError(path)
            return Path.plain_open(path, *arguments, **options)

        Path.plain_open, Path.open = Path.open, open_unless_hidden

    odd = [min(client.nthreads())]
    client.run(hide, workers=odd)
    try:
        message = refusal(client.scheduler.address)
    finally:
        client.run(lambda: setattr(Path, "open", Path.plain_open), workers=odd)
    assert f"{odd[0]} does not see this file" in message
    assert remedy in message


def test_a_worker_with_too_little_memory():
    np.save("p.npy", np.zeros((20_000, 1), np.float32))
    options = {"n_workers": 1, "processes": False, "protocol": "tcp", "memory_limit": "1 GB"}
    with LocalCluster(threads_per_worker=64, **options, **LOOPBACK) as small:
        command = "rsfk-knn -points p.npy -number-neighbors 2000 -output-neighbors n -scheduler"
        message = run(command, small.scheduler_address, code=1).stderr
    assert re.search(r"needs about [\d.]+ GB on each worker, but .* is allowed 1.0 GB", message)


def test_a_worker_survives_a_mapped_input_larger_than_its_limit():
    """Dask restarts a worker whose resident memory, mapped pages included, nears its limit."""
    count = 2**18
    # The file's 1 GB is a hole, which takes no room on the disk.
    points = np.lib.format.open_memmap("p.npy", "w+", np.float32, (count, 1024))
    askers = np.arange(0, count, count // 4)
    points[askers, 0] = points[askers + 1, 0] = 1 + np.arange(4)
    blocks = [range(start, start + 4096) for start in range(0, count, 4096)]
    settings = SearchSettings(number_neighbors=2, recall=1, threads=1)
    with (
        dask.config.set({"distributed.scheduler.allowed-failures": 0}),
        LocalCluster(n_workers=1, threads_per_worker=1, memory_limit="800 MB", **LOOPBACK) as small,
        open_cluster(small.scheduler_address, ".", Settings()) as cluster,
    ):
        problem = tasks.Problem(
            cluster.stored(points), None, settings, 1, cluster.scratch, make_backend
        )
        (found,) = cluster.map(partial(tasks.search_blocks, problem), [(askers, blocks)])
        np.testing.assert_array_equal(found.open().ids[:, 0], askers + 1)


@pytest.mark.parametrize(
    ("command", "machine", "job"),
    [
        ("line -graph g.txt -output v", 0.4e9, "a cluster"),
        ("line -graph g.txt -output v -size 4096", 0.55e9, "4096 dimensions"),
        (
            "rsfk-knn -points p.npy -output-neighbors n -number-neighbors 500 -shard-size 9000",
            0.6e9,
            "9,000 points",
        ),
    ],
)
def test_local_workers_must_fit_the_machine_together(
    command, machine, job, client, edges, monkeypatch
):
    np.save("p.npy", np.zeros((20_000, 1), np.float32))
    monkeypatch.setattr("embedgraph.compute.cluster.machine_bytes", lambda: machine)
    started = contextlib.nullcontext(client.scheduler.address)
    monkeypatch.setattr("embedgraph.compute.cluster.local_scheduler", lambda *_: started)
    message = run(f"{command} -threads 2 -scheduler local", code=1).stderr
    assert f"{job} with 2 local workers needs about" in message


@pytest.mark.parametrize("failing", ["run", "close"])
def test_a_failure_to_tidy_up_does_not_lose_a_training(failing, client, edges, monkeypatch):
    command = "line -graph g.txt -size 8 -epochs 1 -output"
    run(command, "alone")
    method, vertices = getattr(Client, failing), cluster_steps.ClusterSteps.vertices

    def fail(*arguments, **keywords):
        method(*arguments, **keywords)
        raise OSError("a worker went away")

    with monkeypatch.context() as patch:

        def finish(steps, last):
            patch.setattr(Client, failing, fail)
            return vertices(steps, last)

        patch.setattr(cluster_steps.ClusterSteps, "vertices", finish)
        log = run(command, "spread", "-scheduler", client.scheduler.address).stderr
    assert "a worker went away" in log
    assert Path("spread").read_bytes() == Path("alone").read_bytes()


def test_a_script_without_a_main_guard_can_ask_for_a_local_cluster():
    script = """
from embedgraph import LINE
print("started")
print(LINE(dimension=4, epochs=1, threads=1, client="local").fit_transform([[0, 1], [1, 2]]).shape)
"""
    result = subprocess.run(
        [sys.executable, write("script.py", script)], capture_output=True, text=True, timeout=300
    )
    assert (result.returncode, result.stdout) == (0, "started\n(3, 4)\n"), result.stderr
    assert "Traceback" not in result.stderr
    assert [path.name for path in Path().iterdir()] == ["script.py"]


def test_a_local_cluster_listens_on_loopback_alone_and_ends_with_the_run(edges):
    flags = "-graph g.txt -output v -size 8 -epochs 100000 -threads 2 -verbose 1 -scheduler local"
    with subprocess.Popen(
        [BIN / "line", *flags.split()],
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        next(line for line in process.stderr if "loss:" in line)
        family = [psutil.Process(process.pid), *psutil.Process(process.pid).children(True)]
        sockets = [link for member in family for link in member.net_connections()]
        os.killpg(process.pid, signal.SIGINT)  # As a terminal does.
        log = process.communicate(timeout=60)[1]
    assert {link.laddr.ip for link in sockets} == {"127.0.0.1"}
    assert (process.returncode, "Traceback" in log) == (130, False), log
    _, alive = psutil.wait_procs(family[1:], timeout=10)
    assert all(member.status() == psutil.STATUS_ZOMBIE for member in alive)
    assert list(files_here()) == ["g.txt"]
