"""The stated limits on input. Anything beyond them is refused before work starts."""

MAX_NODES = 2**31 - 1
MAX_EDGES = 2**32 - 1
MAX_CLOSURE_PAIRS = 500_000_000
MAX_DIMENSION = 4096
MAX_NEIGHBORS = 4096
MAX_NEGATIVES = 10_000
MAX_THREADS = 1024
MAX_SEED = 2**63 - 1
MAX_LINE_BYTES = 2**20
MAX_COLUMNS = 16_384
EXACT_INTEGERS = 2**53  # float64 rounds larger ones.
