"""Graphs as arrays: adjacency, hierarchies and weighted sampling."""
