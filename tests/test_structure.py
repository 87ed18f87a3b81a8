"""What docs/code.md promises about the layout, the settings and the errors."""

import ast
import inspect
import re
from dataclasses import dataclass, fields

import numpy as np
import pytest
from conftest import COMMANDS, ROOT, run, write

from embedgraph import LINE, RSFK, PoincareEmbedding
from embedgraph.api.estimators import GraphEstimator
from embedgraph.line.settings import LineSettings
from embedgraph.poincare.settings import PoincareSettings
from embedgraph.rsfk.settings import SearchSettings

PACKAGE = ROOT / "embedgraph"
FLOORS = ["errors limits", "compute", "geometry settings start", "graph", "line poincare rsfk"]
FLOORS += ["metrics", "plot", "files", "console", "api io __init__"]
FLOOR_OF = {part: floor for floor, parts in enumerate(FLOORS) for part in parts.split()}
SETTINGS = {"line": LineSettings, "poincare": PoincareSettings, "rsfk-knn": SearchSettings}
FLAG = re.compile(r"(?<![\w-])--?[a-z]{3,}")


def test_imports_point_down_and_no_method_imports_another():
    for path in PACKAGE.rglob("*.py"):
        own = path.relative_to(PACKAGE).parts[0].removesuffix(".py")
        for other in set(re.findall(r"from embedgraph(?:\.| import )(\w+)", path.read_text())) - {
            own
        }:
            if other in ("line", "poincare", "rsfk"):
                assert FLOOR_OF[other] < FLOOR_OF[own], path
            # A cluster is opened with the settings that all methods have.
            assert FLOOR_OF[other] <= FLOOR_OF[own] or (own, other) == ("compute", "settings"), path


@pytest.mark.parametrize("method", ["line", "poincare", "rsfk"])
def test_each_method_has_the_same_parts(method):
    present = {path.name for path in (PACKAGE / method).iterdir()}
    assert {"settings.py", "run.py", "driver.py", "backend.py", "cpu", "cuda"} <= present


@pytest.mark.parametrize("command", SETTINGS)
def test_each_setting_has_a_flag(command):
    flags = {option.name for option in COMMANDS[command].params}
    names = {field.name for field in fields(SETTINGS[command])}
    assert names - flags <= {"given", "scaled_scores", "child_first"}


def test_a_new_setting_becomes_a_parameter_of_its_class():
    @dataclass(frozen=True, kw_only=True)
    class Extended(LineSettings):
        momentum: float = 0.5

    class Model(GraphEstimator, settings=Extended):
        random_state: object = None

    assert "momentum" in inspect.signature(Model).parameters
    assert Model()._settings().momentum == 0.5
    assert Model().set_params(momentum=0.9)._settings().momentum == 0.9


def test_a_users_subclass_keeps_the_parameters():
    class Mine(LINE):
        pass

    assert Mine(dimension=3).get_params() == LINE(dimension=3).get_params()


def test_no_message_below_the_commands_spells_a_flag():
    for path in set(PACKAGE.rglob("*.py")) - set((PACKAGE / "console").glob("*.py")):
        tree = ast.parse(path.read_text())
        docstrings = {node.value for node in ast.walk(tree) if isinstance(node, ast.Expr)}
        for node in set(ast.walk(tree)) - docstrings:
            if isinstance(node, ast.Constant) and isinstance(node.value, str) and " " in node.value:
                assert not FLAG.search(node.value), (path, node.value)


PARENT_FIRST = np.array([[(child - 1) // 3, child] for child in range(1, 40)])


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: PoincareEmbedding().fit(PARENT_FIRST), "child_first=True .* directed=False"),
        (lambda: PoincareEmbedding(iterations=2, start_lr=1).fit(PARENT_FIRST), r"\(start_lr was"),
        (lambda: LINE(lr_decay=0.9, end_lr=0.1).fit(PARENT_FIRST), "^end_lr and lr_decay are"),
        (lambda: LINE(random_state=-1).fit(PARENT_FIRST), "^random_state must be"),
        (lambda: RSFK(shard_size=9).find_nearest_neighbors(np.eye(9), 2), "^shard_size must be"),
    ],
)
def test_python_users_are_told_of_parameters(call, words):
    with pytest.raises(ValueError, match=words):
        call()


def test_a_commands_users_are_told_of_flags():
    write("g", "".join(f"n{parent} n{child}\n" for parent, child in PARENT_FIRST))
    told = run("poincare -graph g -output-vectors v", code=1).stderr
    assert re.search("-columns 2,1 .* -columns 1,2 .* -directed 0", told)
    told = run("line -graph g -output-vectors v -lr-decay 0.9 -end-lr 0.1", code=2).stderr
    assert "-end-lr and -lr-decay are alternatives" in told
