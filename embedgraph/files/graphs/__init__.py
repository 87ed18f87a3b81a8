"""Graph formats that have a name, each read through its library."""

from embedgraph.files.graphs.recognition import named_graph

__all__ = ["named_graph"]
