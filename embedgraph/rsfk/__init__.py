"""Nearest-neighbour graphs by the Random Sample Forest of Meyer, Pozo and Zola."""
