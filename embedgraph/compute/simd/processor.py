"""What the processor that numba compiles for can do."""

import numba
from numba.core.codegen import get_host_cpu_features

_named = numba.config.CPU_FEATURES
FEATURES = frozenset(
    feature[1:]
    for feature in (get_host_cpu_features() if _named is None else _named).split(",")
    if feature.startswith("+")
)
# How many 32-bit words one register holds. Narrower processors are treated as AVX2 is.
REGISTER_WORDS = 16 if "avx512bw" in FEATURES else 8
