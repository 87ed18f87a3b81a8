"""The neighbour search on the CPU."""
