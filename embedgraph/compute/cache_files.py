"""Files of compiled code. Each is checksummed and written whole; one that fails is a miss."""

import contextlib
import hashlib
import os
from pathlib import Path

CHECKSUM_BYTES = hashlib.sha256().digest_size


def read_entry(entry: Path) -> bytes | None:
    with contextlib.suppress(OSError):
        stored = entry.read_bytes()
        checksum = stored[:CHECKSUM_BYTES]
        payload = stored[CHECKSUM_BYTES:]
        if hashlib.sha256(payload).digest() == checksum:
            return payload
    return None


def write_entry(entry: Path, payload: bytes) -> None:
    with contextlib.suppress(OSError):
        entry.parent.mkdir(parents=True, exist_ok=True)
        # Containers that share the folder may share a process id too.
        partial = entry.with_name(f"{entry.name}.{os.urandom(6).hex()}")
        try:
            partial.write_bytes(hashlib.sha256(payload).digest() + payload)
            partial.replace(entry)
        finally:
            partial.unlink(missing_ok=True)
