"""Opening the GPU, or saying why it cannot be used."""

import contextlib
import functools
import shutil
import threading
from collections.abc import Iterator
from typing import Any

from embedgraph.errors import EmbedgraphError

OLDEST_CAPABILITY = 7, 5
RESERVED_BYTES = 2**26  # For kernels, small arrays and the rounding up of large ones.


def unusable(cause: str, remedy: str) -> EmbedgraphError:
    return EmbedgraphError(f"CUDA cannot be used: {cause}; {remedy}, or use the cpu device")


class Gpu:
    """The first visible card, in the primary context, which PyTorch and CuPy use too."""

    def __init__(self, driver: Any) -> None:
        driver.init()
        device = driver.Device(0)
        self.driver = driver
        self.name: str = device.name()
        self.capability: tuple[int, int] = device.compute_capability()
        self.processors: int = device.get_attribute(driver.device_attribute.MULTIPROCESSOR_COUNT)
        self._context = device.retain_primary_context()

    @contextlib.contextmanager
    def current(self) -> Iterator[Any]:
        """The driver, ready for calls. A context that stayed pushed would abort Python at exit."""
        self._context.push()
        try:
            yield self.driver
        except self.driver.MemoryError:
            raise EmbedgraphError(
                f"the {self.name} ran out of memory; stop what else uses it, or use the cpu device"
            ) from None
        except self.driver.Error as error:
            raise EmbedgraphError(
                f"the {self.name} failed ({error}); check nvidia-smi, or use the cpu device"
            ) from error
        finally:
            with contextlib.suppress(self.driver.Error):  # After a fault, every call fails.
                self._context.pop()

    def wait(self) -> None:
        """Wait until all kernels have ended."""
        with self.current() as driver:
            driver.Context.synchronize()

    def require_memory(self, needed: float, job: str, remedy: str) -> None:
        with self.current() as driver:
            free, _ = driver.mem_get_info()
        if needed + RESERVED_BYTES > free:
            raise EmbedgraphError(
                f"{job} needs about {(needed + RESERVED_BYTES) / 1e9:,.2f} GB on the {self.name}, "
                f"but only {free / 1e9:,.2f} GB is free; {remedy}, or use the cpu device"
            )


def open_gpu() -> Gpu:
    """This thread's `Gpu`: PyCUDA frees memory only in the thread that opened the context."""
    return _open(threading.current_thread())


@functools.cache  # Kept to the end, since dropping one would detach the context under the others.
def _open(thread: threading.Thread) -> Gpu:
    try:
        from pycuda import driver
    except ModuleNotFoundError:
        raise unusable(
            "PyCUDA is not installed", "install embedgraph with the extra 'cuda'"
        ) from None
    except ImportError as error:
        raise unusable(f"no NVIDIA driver loads ({error})", "install the driver") from None
    if shutil.which("nvcc") is None:
        raise unusable("nvcc is not on PATH", "add the bin folder of the CUDA toolkit")
    try:
        gpu = Gpu(driver)
    except driver.Error as error:
        remedy = "check nvidia-smi and CUDA_VISIBLE_DEVICES"
        raise unusable(f"the driver finds no usable GPU ({error})", remedy) from None
    if gpu.capability < OLDEST_CAPABILITY:
        cause = "the {} has compute capability {}.{}, under {}.{}"
        remedy = "name a newer card in CUDA_VISIBLE_DEVICES"
        raise unusable(cause.format(gpu.name, *gpu.capability, *OLDEST_CAPABILITY), remedy)
    return gpu
