"""Splitting text into columns, for edge lists, labels, points and vectors alike."""
