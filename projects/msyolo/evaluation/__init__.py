"""The registered metric, and pictures of results."""
