"""LINE on the GPU."""
