"""The neighbour search on the GPU. Each file is the twin of its namesake in cpu/."""
