"""Scores, as percentages."""
