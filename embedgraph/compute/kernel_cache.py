"""The disk cache of compiled kernels.

numba's own cache watches only a kernel's own file, shares one index between processes that may be
compiling at once, and loads the whole compiler before it reads an entry. Here an entry is one
checksummed file, named after everything that its code depends on.
"""

import contextlib
import functools
import hashlib
import logging
import os
import pickle
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import llvmlite
import numba
import platformdirs
from numba.core.caching import NullCache
from numba.core.compiler import CompileResult
from numba.core.serialize import dumps

log = logging.getLogger(__name__)

CHECKSUM_BYTES = hashlib.sha256().digest_size


@functools.cache
def cache_folder() -> Path:
    """A folder for this exact source, under `NUMBA_CACHE_DIR` or the user's cache directory."""
    digest = hashlib.sha256(f"{sys.version} {numba.__version__} {llvmlite.__version__}".encode())
    for source in sorted(Path(__file__).parents[1].rglob("*.py")):
        digest.update(source.read_bytes())
    root = numba.config.CACHE_DIR or platformdirs.user_cache_dir()
    return Path(root, "embedgraph", digest.hexdigest()[:16])


@functools.cache
def announce_compiling() -> None:
    log.info("Compiling for this processor; later runs reuse the result.")


class KernelCache(NullCache):
    """Stands in for a dispatcher's cache. An entry that cannot be read or written is a miss."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self.name = f"{function.__module__}.{function.__qualname__}"

    def entry(self, signature: Any, codegen: Any) -> Path:
        key = f"{signature} {codegen.magic_tuple()} {numba.config.BOUNDSCHECK}"
        return cache_folder() / f"{self.name}-{hashlib.sha256(key.encode()).hexdigest()[:16]}"

    def load_overload(self, signature: Any, context: Any) -> Any:
        with contextlib.suppress(OSError):
            stored = self.entry(signature, context.codegen()).read_bytes()
            checksum, payload = stored[:CHECKSUM_BYTES], stored[CHECKSUM_BYTES:]
            if hashlib.sha256(payload).digest() == checksum:
                return CompileResult._rebuild(context, *pickle.loads(payload))
        announce_compiling()
        return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        payload = dumps(compiled._reduce())
        entry = self.entry(signature, compiled.codegen)
        with contextlib.suppress(OSError):
            entry.parent.mkdir(parents=True, exist_ok=True)
            partial = entry.with_name(f"{entry.name}.{os.getpid()}")
            partial.write_bytes(hashlib.sha256(payload).digest() + payload)
            partial.replace(entry)
