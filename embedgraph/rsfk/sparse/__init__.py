"""Exact search among sparse points, such as TF-IDF weights or counts, which stay sparse."""
