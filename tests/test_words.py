"""Products of packed codes against numpy, and the instructions that other processors get."""

import os
import subprocess
import sys

import numba
import numpy as np
import pytest

from embedgraph.compute import simd
from embedgraph.compute.constant import Constant
from embedgraph.compute.jit import OPTIONS


@numba.njit(**OPTIONS)
def dot_products(left, right, packing, lanes, out):
    """Lane i of `out` gets the product of column i of the two matrices of stored words."""
    sums = offset_sums = simd.splat(np.int32(0), lanes)
    offsets = simd.splat(np.int32(simd.OFFSETS), lanes)
    for word in range(len(left)):
        y = simd.centred(simd.load(right, word, lanes), packing)
        sums = simd.add_word_products(sums, simd.load(left, word, lanes), y, packing)
        offset_sums = simd.add_word_products(offset_sums, offsets, y, packing)
    simd.store(out, 0, simd.word_totals(sums, offset_sums, packing))


def check_products(x, y, packing):
    """`x` and `y` hold a vector of codes for each lane."""
    is_pairs = packing == simd.PAIRS
    stored = (
        codes.astype(np.int16) if is_pairs else (codes + 128).astype(np.uint8) for codes in (x, y)
    )
    left, right = (np.ascontiguousarray(codes.view(np.int32).T) for codes in stored)
    dot_products(
        left, right, Constant(packing), Constant(len(x)), out := np.empty(len(x), np.int32)
    )
    np.testing.assert_array_equal(out, (x * y).sum(axis=1).astype(np.int32))


@pytest.mark.parametrize("lanes", [1, 8, 24, 32])
@pytest.mark.parametrize(("packing", "bound"), [(simd.PAIRS, 2**15), (simd.BYTES, 128)])
def test_codes_of_any_size_multiply_exactly(packing, bound, lanes, rng):
    for shape in (2, lanes, 4), (2, lanes, 400):
        check_products(*rng.integers(-bound, bound, shape), packing)
        check_products(*rng.choice([-bound, bound - 1], shape), packing)


@pytest.mark.parametrize("lanes", [1, 8, 32])
@pytest.mark.parametrize("width", [8, 300, 4096])
def test_small_bytes_multiply_exactly_up_to_their_limits(width, lanes, rng):
    values = rng.standard_cauchy((2, lanes, width // 4, 2, 2))
    values *= simd.LONGEST_HALF / np.sqrt(np.square(values).sum(axis=(2, 4), keepdims=True))
    most = simd.LARGEST_SMALL_BYTE
    x, y = np.clip(values.astype(int), -most, most).reshape(2, lanes, width)
    largest = np.zeros_like(x)
    largest[:, :8] = most
    for pair in (x, y), (x, x), (x, -x), (largest, largest), (largest, -largest):
        check_products(*pair, simd.SMALL_BYTES)


SHOW_CODE = """
import sys
from llvmlite import binding, ir
from embedgraph.compute.simd import words

triple, cpu, features = sys.argv[1:]
words.FEATURES = frozenset(feature[1:] for feature in features.split(","))
words._HAS_VNNI = "vnni" in features
vector = ir.VectorType(ir.IntType(32), 32)
module = ir.Module()
function = ir.Function(module, ir.FunctionType(vector, [vector] * 3), "add")
builder = ir.IRBuilder(function.append_basic_block())
builder.ret(words._add_bytes(builder, *function.args))
binding.initialize_all_targets()
binding.initialize_all_asmprinters()
try:
    target = binding.Target.from_triple(triple)
except RuntimeError:
    sys.exit(3)
machine = target.create_target_machine(cpu, features)
print(machine.emit_assembly(binding.parse_assembly(str(module))))
"""


@pytest.mark.parametrize(
    ("target", "instruction", "count"),
    [
        (("x86_64-linux-gnu", "znver4", "+avx512bw,+avx512vnni"), "vpdpbusd", 2),
        (("x86_64-linux-gnu", "alderlake", "+avx2,+avxvnni"), "vpdpbusd", 4),
        (("aarch64-linux-gnu", "neoverse-n1", "+dotprod"), "sdot", 8),
    ],
)
def test_each_register_of_bytes_takes_one_instruction(target, instruction, count):
    shown = subprocess.run(
        [sys.executable, "-c", SHOW_CODE, *target], capture_output=True, text=True, env=os.environ
    )
    if shown.returncode == 3:
        pytest.skip(f"this LLVM cannot compile for {target[0]}")
    assert shown.stdout.count(instruction) == count, shown.stderr
