"""SGD on the GPU."""
