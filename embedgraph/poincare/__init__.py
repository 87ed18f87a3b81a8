"""Embedding in the Poincaré ball."""
