"""Detectors timed in turns, for `tools/speed.py`."""
