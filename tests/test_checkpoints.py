"""A resumed run keeps the checkpoints that came before it."""

import re
from pathlib import Path

import pytest
from conftest import files_here, run, write

TREE = "".join(f"n{child}\tn{(child - 1) // 3}\n" for child in range(1, 40))
TRAINERS = [
    "line -epochs 4",
    "line -epochs 4 -output-format npy",
    "poincare -epochs 4 -start-lr 0.1",
    "poincare -iterations 4",
]


def train(trainer, flags="", output="v[1].x"):
    write("g", TREE)
    common = f"-graph g -dimension 4 -checkpoint-interval 2 -output-vectors {output}"
    return run(f"{trainer} {common} {flags}")


def checkpoints(output="v[1].x"):
    """The epochs and the name of each of an output's checkpoints, in order."""
    pattern = rf"{re.escape(output)}-after-(\d{{6}})-epochs(-objective-[-+.e\d]+)?"
    matches = filter(None, (re.fullmatch(pattern, name) for name in files_here()))
    return sorted((int(match[1]), match[0]) for match in matches)


def epochs(output="v[1].x"):
    return [number for number, _ in checkpoints(output)]


@pytest.mark.parametrize("trainer", TRAINERS)
@pytest.mark.parametrize("start", [0, 2, 4, "output"])
def test_a_resumed_run_counts_on_from_the_last_checkpoint(trainer, start):
    train(trainer)
    before = {name: content for name, content in files_here().items() if "-after-" in name}
    source = dict(checkpoints()).get(start, "v[1].x")
    assert "checkpoints up to 4 epochs" in train(trainer, f"-input-vectors {source}").stderr
    assert before.items() <= files_here().items()
    assert epochs() == [0, 2, 4, 6, 8]
    assert Path(checkpoints()[-1][1]).read_bytes() == Path("v[1].x").read_bytes()


@pytest.mark.parametrize("trainer", TRAINERS)
def test_a_fresh_run_and_a_warm_start_of_another_output_count_from_zero(trainer):
    train(trainer)
    train(trainer)
    train(trainer, f"-input-vectors {checkpoints()[-1][1]}", output="v")
    assert epochs() == epochs("v") == [0, 2, 4]
