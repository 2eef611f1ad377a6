"""Defaults that several layers share."""

SCORE_THR = 0.25
"""The lowest score of a detection that is predicted, drawn or timed. Scoring goes down to the config's own."""
