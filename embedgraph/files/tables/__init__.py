"""Splitting text into a table of columns, whatever it holds."""
