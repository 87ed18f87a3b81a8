"""A fault planted in any kernel must fail a test. Slow, so run by name."""

import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from conftest import ROOT

from embedgraph.compute.cuda.compiler import PACKAGE
from embedgraph.compute.cuda.kernels import DECLARATION

# For each file, and a test in tests/gpu: the kernel, some of its source, and what replaces that.
FAULTS = {
    ("compute/cuda/arrays.cu", "test_device.py::test_arrays_go_up_and_down_and_are_taken_from"): [
        ("take_words", "if (at >= total) return;", ""),
    ],
    ("line/cuda/groups.cu", "test_line_kernels.py::test_groups_match_numpy"): [
        ("train_groups", "sum_lanes<SHUFFLED, GROUP>", "sum_lanes<GROUP, GROUP>"),
        ("train_groups", "= score;\n        __syncthreads();", "= score;"),
    ],
    ("poincare/cuda/sgd.cu", "test_poincare_kernels.py::test_a_batch_sums_its_moves"): [
        (
            "sum_moves",
            "own.gap);\n            __syncwarp();\n",
            "own.gap);\nif (n) __syncwarp();\n",
        ),
        ("sum_moves", "-pulled - inward * x", "-pulled"),
        ("move_points", "copies[copy * sums_width + c] = 0;", ";"),
    ],
    (
        "rsfk/cuda/codes.cu",
        "test_rsfk_kernels.py::test_rows_are_padded_and_coded_within_their_bound",
    ): [
        ("pad_rows", "(const signed char*)", "(const unsigned char*)"),
        ("measure_extent", "own = max(own, ", "own = min(own, "),
        ("encode", "max(worst, sum_lanes(error))", "0"),
    ],
    ("rsfk/cuda/lists.cu", "test_rsfk_kernels.py::test_all_pairs_match_numpy"): [
        ("empty_lists", "< total)", "< total - 1)"),
        ("merge_lists", "i64 part = 0", "i64 part = 1"),
    ],
    ("rsfk/cuda/join.cu", "test_rsfk_kernels.py::test_all_pairs_match_numpy"): [
        ("join", "half, col_major> b", "half, row_major> b"),
        ("join", "__syncthreads();\n        if (!has_queries)", "if (!has_queries)"),
        ("join", "results);\n            __syncwarp();", "results);"),
    ],
    (
        "rsfk/cuda/tree.cu",
        "test_rsfk_kernels.py::test_each_point_and_query_falls_on_its_side_of_the_plane",
    ): [
        ("choose_planes", "splits[slot].b = b", "splits[slot].b = a"),
        ("take_sides", "margin > split->threshold", "margin < split->threshold"),
        ("count_sides", "__syncthreads();", ""),
        ("split_nodes", "is_queries ? query_sides : base_sides", "base_sides"),
        ("partition", ": place - moved", ": place"),
    ],
    ("rsfk/cuda/explore.cu", "test_rsfk_kernels.py::test_trees_and_exploring_match_numpy"): [
        ("explore", "first < path_count || waiting", "first < path_count"),
    ],
    ("rsfk/cuda/finish.cu", "test_rsfk_kernels.py::test_ranking_matches_numpy"): [
        ("rank", "own + (other < at)", "own"),
    ],
    ("rsfk/cuda/finish.cu", "test_commands.py::test_exact_search_is_not_fooled_by_its_codes"): [
        ("write_results", "farthest[query] = square", "farthest[query] = 0"),
    ],
}
PLANTED = [
    pytest.param(*where, *fault[1:], id=fault[0]) for where in FAULTS for fault in FAULTS[where]
]


def test_every_kernel_has_a_fault():
    sources = (path.read_text() for path in PACKAGE.rglob("*.cu"))
    kernels = {name for source in sources for name, _ in DECLARATION.findall(source)}
    assert {fault[0] for faults in FAULTS.values() for fault in faults} == kernels


def run_with(name, old, new, test):
    """Run a test on a copy of the package, in a process of its own: a fault may crash it."""
    shutil.copytree(PACKAGE, "embedgraph")
    path = Path("embedgraph", name)
    assert path.read_text().count(old) == 1
    path.write_text(path.read_text().replace(old, new))
    folders = f"pythonpath={Path.cwd()} {ROOT / 'tests'} {ROOT}"
    return subprocess.run(
        [sys.executable, "-m", "pytest", "-qx", "-o", folders, ROOT / "tests/gpu" / test],
        env=os.environ | {"EMBEDGRAPH_TEST_CUDA": "emulated"},
        capture_output=True,
        text=True,
        timeout=900,
    )


def test_a_harmless_change_passes(toolkit):
    name, test = next(iter(FAULTS))
    ended = run_with(name, "at >= total", "total <= at", test)
    assert ended.returncode == 0, ended.stdout


@pytest.mark.parametrize(("name", "test", "old", "new"), PLANTED)
def test_a_fault_fails_a_test(name, test, old, new, toolkit):
    ended = run_with(name, old, new, test)
    assert "nvcc failed" not in ended.stdout
    assert "1 failed" in ended.stdout or ended.returncode == -signal.SIGSEGV, ended.stdout
