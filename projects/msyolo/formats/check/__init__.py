"""Checking a dataset, and reporting what it holds."""
