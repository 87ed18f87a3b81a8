"""The classes that `embedgraph` offers to Python programs."""
