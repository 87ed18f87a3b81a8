"""LINE's vectors by factorising a sparse matrix, and not by sampling."""
