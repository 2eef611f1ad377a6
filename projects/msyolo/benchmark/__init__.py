"""Detectors side by side."""
