"""What the methods compute with: compiled kernels, vector instructions, threads, randomness."""
