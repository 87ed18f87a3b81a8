import ast
import re
import sys
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

import evaluate_cli.main
import line_cli.main
import poincare_cli.main
import rsfk_cli.main

ROOT = Path(__file__).parents[1]
MAMMALS = ROOT / "wordnet" / "mammal_closure.tsv"
AWKWARD = ROOT / "tests" / "awkward"
BIN = Path(sys.executable).parent
COMMANDS = {
    "poincare": poincare_cli.main.main,
    "line": line_cli.main.main,
    "rsfk-knn": rsfk_cli.main.main,
    "evaluate": evaluate_cli.main.main,
}


def shared(relative):
    """A file of the reference material beside the checkout."""
    path = ROOT.parent / "shared" / relative
    if not path.exists():
        pytest.skip(f"the reference file {relative} is not beside the checkout")
    return path


def run(line, *more, code=0):
    """Run a command in this process. `line` is split at spaces; `more` are whole words."""
    name, *words = line.split()
    result = CliRunner().invoke(
        COMMANDS[name], [*words, *map(str, more)], prog_name=name, catch_exceptions=False
    )
    assert result.exit_code == code, result.output
    return result


def write(name, content):
    Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return name


def files_here():
    return {path.name: path.read_bytes() for path in Path().iterdir() if path.is_file()}


@pytest.fixture(autouse=True)
def _in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def rng():
    return np.random.default_rng(7)


def offered_keywords(text):
    """Return each keyword that a message offers, as Python would read it if it were typed."""
    found = re.findall(r"(\w+)=(True|False|'[^']*')", str(text))
    return [{name: ast.literal_eval(value)} for name, value in found]
