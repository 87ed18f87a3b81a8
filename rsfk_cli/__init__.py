"""The `rsfk-knn` command."""
