"""SGD on the CPU."""
