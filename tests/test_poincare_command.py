import json
import os
import re
import subprocess
from pathlib import Path

import numpy as np
import pytest
from conftest import AWKWARD, BIN, MAMMALS, ROOT, run, shared, write

from embedgraph.files.vectors import read_vectors

ONE_PASS = "-number-negatives 20 -epochs 50 -start-lr 0.5 -end-lr 0.5 -dimension 10"
TREE = "b\ta\nc\ta\nd\tb\nd\ta\ne\tc\ne\ta\n"


def train(flags="", graph=None, code=0):
    graph = graph or write("g.tsv", TREE)
    line = f"poincare -method sgd -dimension 2 -epochs 3 -output-vectors v.csv {flags} -graph"
    return run(line, graph, code=code)


def trained(path="v.csv"):
    vectors = read_vectors(path)
    return dict(zip(vectors.names.to_pylist(), vectors.values, strict=True))


def scores(graph=MAMMALS):
    return json.loads(run("evaluate --vectors v.csv --include-map --json --graph", graph).stdout)


@pytest.mark.parametrize(
    ("rule", "name", "objectives"),
    [(0, "geodesic", ["0.212", "0.477"]), (1, "retraction", ["0.218", "0.471"])],
)
def test_golden_steps(rule, name, objectives):
    flags = "-number-negatives 2 -distribution-power 0 -epochs 2 -start-lr 2 -end-lr 0.5"
    flags += f" -max-step-size 1 -retraction-updates {rule} -output-format padded"
    write("init.csv", shared("golden/step_init.csv").read_bytes())
    result = train(flags + " -input-vectors init.csv", shared("golden/step_graph.tsv"))
    assert re.findall(r"objective (\S+)", result.stderr) == objectives
    expected = read_vectors(str(shared(f"golden/step_{name}.csv"))).values
    np.testing.assert_allclose(read_vectors("v.csv").values, expected, atol=1e-12, rtol=0)


def test_the_two_pass_script_reconstructs_the_mammals():
    command = [ROOT / "scripts/burn_in.sh", MAMMALS, "v.csv", "-dimension", "10"]
    path = f"{BIN}{os.pathsep}{os.environ['PATH']}"
    subprocess.run(command, env=os.environ | {"PATH": path}, check=True, capture_output=True)
    found = scores()
    assert found["mean_rank"] <= 4.2
    assert found["map"] >= 0.85


def test_burn_in_epochs_run_the_first_pass_of_the_recipe():
    first = "-number-negatives 2 -epochs 4 -start-lr 0.005 -end-lr 0.005 -distribution-power 1"
    train(first, MAMMALS)
    expected = Path("v.csv").read_bytes()
    train("-burn-in-epochs 4 -epochs 1 -distribution-power 0 -checkpoint-interval 4", MAMMALS)
    assert next(Path().glob("v.csv-after-000004-*")).read_bytes() == expected
    assert Path("v.csv").read_bytes() != expected


def test_one_pass_is_good_and_two_threads_lose_little():
    means = []
    for threads in (1, 2):
        maps = []
        for seed in range(8):
            result = train(f"{ONE_PASS} -threads {threads} -seed {seed}", MAMMALS)
            assert result.stderr.count("000000/143925 updates") == 50  # No edge is skipped.
            maps.append(scores()["map"])
        means.append(np.mean(maps))
    assert means[0] >= 0.77
    assert means[1] >= means[0] - 0.01


def test_a_seed_repeats_to_the_byte():
    outputs = []
    for seed in (4, 4, 5):
        train(f"-seed {seed}", MAMMALS)
        outputs.append(Path("v.csv").read_bytes())
    assert outputs[0] == outputs[1] != outputs[2]


def test_log_lines_and_checkpoints_are_the_originals():
    result = train("-epochs 2 -checkpoint-interval 2 -number-negatives 1")
    log = re.sub(r"Compiling.*\n", "", result.stderr_bytes.decode())
    epoch = (
        r"\n-{80}\n\n\rEpoch: \d / 2\n"
        r"Thread 0: skipped 000000/000006 problems; pullbacks for 000000/000019 updates.\n"
        r"Epoch took +\S+ seconds; mean objective +\S+\n"
    )
    assert re.search(
        r"\rRead 6 edges.\nNumber of nodes: 5\nGenerating negative samples...\n"
        rf"Saving checkpoint v.csv-after-000000-epochs-objective-0\n({epoch}){{2}}"
        r"Saving checkpoint v.csv-after-000002-epochs-objective-0\.\d+\n$",
        log,
    )
    assert result.stdout == ""
    assert list(trained()) == list("bacde")
    assert next(Path().glob("*000002*")).read_bytes() == Path("v.csv").read_bytes()


def test_verbose_shows_progress_and_the_rate():
    assert "100.0%  lr: 0.250" in train("-verbose 1 -end-lr 0.25").stderr


@pytest.mark.parametrize("flags", ["", "-negative-smoothing 0", "-threads 9", "-directed 0"])
@pytest.mark.parametrize("graph", ["a\tb\nb\tc\na\tc\n", "a\thub\nb\thub\nc\thub\n"])
def test_too_few_negatives_are_reported_and_training_ends(graph, flags):
    assert "use those that exist" in train(flags, write("g.tsv", graph)).stderr
    assert np.isfinite(list(trained().values())).all()


def test_max_step_size_is_a_real_number():
    write("start.csv", "a 0 0\nb 0.9 0\nc 0.1 0.01\n")
    graph = write("g.tsv", "a\tb\nc\tc\n")
    train("-input-vectors start.csv -epochs 1 -end-lr 50 -max-step-size 0.5", graph)
    assert 2 * np.arctanh(np.linalg.norm(trained()["a"])) == pytest.approx(0, abs=0.5 + 1e-9)
    assert 2 * np.arctanh(0.9) - 2 * np.arctanh(trained()["b"][0]) == pytest.approx(0.5)


@pytest.mark.parametrize("more", ["", "-retraction-updates 1", "-max-step-size 1000", "-threads 3"])
def test_huge_rates_stay_inside_the_ball(more):
    train(f"-start-lr 100 -end-lr 100 -epochs 20 {more}", MAMMALS)
    assert np.linalg.norm(list(trained().values()), axis=1).max() < 1


@pytest.mark.parametrize(
    "flags",
    [
        "-threads 0",
        "-dimension 0",
        "-dimension abc",
        "-dimension 5000",
        "-init-std-dev 0",
        "-distribution-power -1",
        "-epochs -1",
        "-start-lr nan",
        "-max-step-size inf",
        "-number-negatives 0",
        "-output-format word2vec-binary",
        "-freeze-input-vectors 1",
        "-encoding klingon",
        "-columns 1",
        "-seed",
    ],
)
def test_a_bad_flag_is_named(flags):
    assert flags.split()[0] in train(flags, code=2).stderr.splitlines()[-1]
    assert not Path("v.csv").exists()


def test_flags_take_one_dash_or_two_and_the_last_value():
    train("--dimension=4 --epochs 1 -dimension 3")
    assert len(trained()["a"]) == 3
    assert "-start-lr" in train("-start-lt 1", code=2).stderr.splitlines()[-1]


@pytest.mark.parametrize("row", ["a 0.25 -0.5", "a 0.25 -0.5 0"])
def test_zero_epochs_write_the_starting_points(row):
    train("-epochs 0 -input-vectors " + write("start.csv", row))
    assert trained()["a"].tolist() == [0.25, -0.5]
    assert len(trained()) == 5


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("a 0.1\n", "dimension 1, but -dimension is 2"),
        ("a 0.1 0.1 0.1\n", "dimension 3, but -dimension is 2"),
        ("a 0.1 0\nb 0.2 0\nc 0.3 0\n", "dimension 1, but -dimension is 2"),
        ("a 2 0.1\n", "'a' has norm 2"),
        ("a nan 0\n", "start.csv:1"),
        ("zebra 0.1 0.1\n", "'zebra' is not in the graph"),
    ],
)
def test_bad_starting_points_are_refused(rows, message):
    assert message in train("-input-vectors " + write("start.csv", rows), code=1).stderr


def test_a_starting_point_on_the_boundary_is_pulled_back():
    result = train("-epochs 0 -input-vectors " + write("start.csv", "a 0.6 0.8000001\n"))
    assert "pulled 1 points" in result.stderr
    assert np.linalg.norm(trained()["a"]) == pytest.approx(1 - 1e-5, abs=1e-9)


def test_frozen_rows_keep_their_bits_and_the_output_may_replace_them():
    write("v.csv", "a 0.1 0.2\nb 0.3 -0.123456789012345\n")
    train("-input-vectors v.csv -epochs 0 -output-vectors start.csv")
    train("-input-vectors v.csv -freeze-input-vectors 1 -start-lr 1")
    before, after = trained("start.csv"), trained()
    assert [name for name in before if (before[name] == after[name]).all()] == ["b", "a"]


def test_closure_adds_the_missing_pairs():
    result = train("-closure 1 -columns 2,1", AWKWARD / "parent-first-tree.tsv")
    assert "adds 8 pairs" in result.stderr
    assert "000000/000016 problems" in result.stderr


def test_closure_names_a_cycle():
    result = train("-closure 1", AWKWARD / "cycle-loop-repeat.tsv", code=1)
    assert "'quillet' -> 'brannock' -> 'tarvel' -> 'quillet'" in result.stderr


def test_a_self_loop_is_dropped_but_its_node_gets_a_row():
    result = train("-directed 0", AWKWARD / "cycle-loop-repeat.tsv")
    assert "dropped 1 self-loops, such as that of 'dorrel'" in result.stderr
    assert "000000/000014 problems" in result.stderr
    assert len(trained()) == 8


@pytest.mark.parametrize("output_format", ["csv", "padded", "npy"])
def test_names_with_spaces_go_through_training_and_scoring(output_format):
    graph = AWKWARD / "names-with-spaces.tsv"
    train(f"-output-format {output_format}", graph)
    train(f"-output-format {output_format} -input-vectors v.csv", graph)
    assert set(trained()) == set(re.split("[\t\n]", graph.read_text().strip()))
    assert scores(graph)["nodes"] == 10


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("-output-vectors missing/v.csv", "folder does not exist"),
        ("-output-vectors .", "is a folder"),
        ("-output-vectors link.tsv", "is an input too"),
        ("-output-format word2vec", "cannot hold the space in 'big cat'"),
        ("-output-format npy -output-vectors -", "second file"),
    ],
)
def test_an_output_that_would_fail_is_refused_before_training(flags, message):
    graph = write("g.tsv", "big cat\tanimal\n")
    Path("link.tsv").symlink_to(graph)
    result = train(flags, graph, code=1)
    assert message in result.stderr
    assert "Epoch" not in result.stderr
    assert sorted(map(str, Path().iterdir())) == ["g.tsv", "link.tsv"]
    assert Path(graph).read_text() == "big cat\tanimal\n"
