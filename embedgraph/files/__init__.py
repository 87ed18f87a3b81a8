"""Readers and writers of tables, edges and vectors."""
