"""Fast hyperbolic embeddings, graph embeddings and nearest-neighbour graphs."""
