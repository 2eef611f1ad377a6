"""Rows from other tools: Ultralytics, which is trained here, and anyone's Task1 files."""
