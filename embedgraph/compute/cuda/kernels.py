"""The kernels of a .cu file, called with named arguments.

PyCUDA packs arguments without a look at the kernel. Here their order and types are read from its
declaration, `KERNEL(threads) name(parameters)`.
"""

import functools
import re
from pathlib import Path
from typing import Any

from embedgraph.compute.cuda import compiler
from embedgraph.compute.cuda.gpu import Gpu, open_gpu, unusable

WARP = 32
BLOCK = 128  # Threads, as in common.cuh.
USUAL_SHARED_BYTES = 48 * 1024  # A block's, static and dynamic. Every card has 64 KB.
DECLARATION = re.compile(r"^KERNEL\(.*?\)\s+(\w+)\((.*?)\)\s*\{", re.MULTILINE | re.DOTALL)
PARAMETER = re.compile(r"(?:const )?(\w+)(\*?)(?: __restrict__)? (\w+)")
# For each C type, its code in `struct` and the name of its dtype.
TYPES = {
    "int": ("i", "int32"),
    "u32": ("I", "uint32"),
    "i64": ("q", "int64"),
    "u64": ("Q", "uint64"),
    "float": ("f", "float32"),
    "double": ("d", "float64"),
    "bool": ("B", "bool"),
}


def blocks_for(items: int, per_block: int = BLOCK) -> int:
    return -(-items // per_block)


def power_of_two_at_least(number: int) -> int:
    return 1 << max(number - 1, 0).bit_length()


class Kernel:
    def __init__(self, gpu: Gpu, function: Any, declared: str) -> None:
        self._gpu = gpu
        self._function = function
        self._parameters = PARAMETER.findall(re.sub(r"//.*", "", declared))
        self._shared_allowed = 0
        function.prepare(["P" if star else TYPES[kind][0] for kind, star, _ in self._parameters])

    def __call__(self, blocks: int, threads: int = BLOCK, shared: int = 0, /, **named: Any) -> None:
        """Start the kernel, with `shared` bytes of dynamic shared memory. None is a null array."""
        arguments = [
            _argument(kind, star, named.pop(name)) for kind, star, name in self._parameters
        ]
        if named:
            raise TypeError(f"the kernel takes no {', '.join(named)}")
        if not blocks:
            return
        with self._gpu.current() as driver:
            if shared > self._shared_allowed:
                attribute = driver.function_attribute.MAX_DYNAMIC_SHARED_SIZE_BYTES
                self._function.set_attribute(attribute, int(shared))
                self._shared_allowed = shared
            self._function.prepared_call(
                (int(blocks), 1), (int(threads), 1, 1), *arguments, shared_size=int(shared)
            )


def _argument(kind: str, is_pointer: str, value: Any) -> int | float:
    if not is_pointer:
        return float(value) if kind in ("float", "double") else int(value)
    if value is None:
        return 0
    if kind in TYPES and value.dtype != TYPES[kind][1]:
        raise TypeError(f"an array of {value.dtype} was given for {kind}*")
    return value.address


class Kernels:
    """A compiled .cu file, with an attribute for each of its kernels."""

    def __init__(self, gpu: Gpu, source: str, macros: dict[str, int]) -> None:
        cubin = compiler.build(source, macros, gpu.capability)
        with gpu.current() as driver:
            try:
                self._module = driver.module_from_buffer(cubin)
            except (driver.LogicError, driver.RuntimeError) as error:
                cause = f"the driver refuses nvcc's code ({str(error).splitlines()[0]})"
                raise unusable(cause, "install a driver as new as the CUDA toolkit") from error
            self._kernels = {
                name: Kernel(gpu, self._module.get_function(name), declared)
                for name, declared in DECLARATION.findall(source)
            }

    def __getattr__(self, name: str) -> Kernel:
        return self._kernels[name]


def load_kernels(path: Path, **macros: int) -> Kernels:
    return _load(open_gpu(), path, **macros)


@functools.cache
def _load(gpu: Gpu, path: Path, **macros: int) -> Kernels:
    return Kernels(gpu, path.read_text(), macros)
