"""LINE on the CPU."""
