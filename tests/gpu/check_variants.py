"""Every kernel through the real nvcc, for the oldest card and for an H100. Slow, so run by name."""

import re
import subprocess

import pytest

from embedgraph.compute.cache_files import read_entry, write_entry
from embedgraph.compute.cuda import compiler
from embedgraph.compute.cuda.kernels import DECLARATION
from embedgraph.limits import MAX_DIMENSION
from embedgraph.line.cuda.steps import Team
from embedgraph.poincare.cuda.steps import macros as sgd_macros

DIMENSIONS = range(1, MAX_DIMENSION + 1)


def distinct(macros):
    return [dict(items) for items in dict.fromkeys(tuple(each.items()) for each in macros)]


def rows(value_bytes, *words):
    return [{"VALUE_BYTES": value_bytes, "WORDS": count} for count in words]


# The search is compiled for each width, so these stand for the rest: each size of team, one whole
# chunk, a ragged last chunk, and the widest rows.
FLOATS = rows(4, 1, 3, 25, 1024) + rows(8, 2, 16, 2048)
CODES = rows(2, 2, 4, 14, 16, 98, 512)
VARIANTS = {
    "compute/cuda/arrays.cu": [{}],
    "line/cuda/groups.cu": distinct(Team.for_width(width).macros() for width in DIMENSIONS),
    "poincare/cuda/sgd.cu": distinct(map(sgd_macros, DIMENSIONS)),
    "rsfk/cuda/lists.cu": [{}],
    "rsfk/cuda/codes.cu": FLOATS,
    "rsfk/cuda/finish.cu": FLOATS,
    "rsfk/cuda/explore.cu": FLOATS + CODES,
    "rsfk/cuda/join.cu": FLOATS + CODES,
    "rsfk/cuda/tree.cu": FLOATS + CODES,
}


def test_no_source_is_left_out():
    assert {compiler.PACKAGE / name for name in VARIANTS} == set(compiler.PACKAGE.rglob("*.cu"))


@pytest.mark.parametrize("architecture", ["sm_75", "sm_90"])
@pytest.mark.parametrize(
    ("name", "macros"), [(name, each) for name in VARIANTS for each in VARIANTS[name]], ids=str
)
def test_a_variant_compiles_without_spills_or_warnings(name, macros, architecture, toolkit):
    path = compiler.PACKAGE / name
    options = ["-cubin", f"-arch={architecture}", "-Xptxas=-v", *compiler.nvcc_options(macros)]
    entry = compiler.cache_entry(path.read_text(), options)
    if not (said := read_entry(entry)):
        command = ["nvcc", *options, "-I", compiler.PACKAGE, path, "-o", "kernel.cubin"]
        ended = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
        assert ended.returncode == 0, ended.stdout.decode()
        write_entry(entry, said := ended.stdout)
    report = said.decode()
    frames = re.findall(r"(\d+) bytes stack frame, (\d+) bytes spill stores", report)
    assert len(frames) >= len(DECLARATION.findall(path.read_text())) > 0
    assert set(frames) == {("0", "0")}, report
    assert "warning" not in report, report
