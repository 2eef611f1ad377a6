"""A benchmark as pages, charts and pictures."""
