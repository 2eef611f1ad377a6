"""Hooks that keep a run correct, resumable and readable."""
