"""Detections as files for other tools."""
