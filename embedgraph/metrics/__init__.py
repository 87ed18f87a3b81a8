"""Scores for embeddings."""
