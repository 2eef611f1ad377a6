"""Whether and how an image is cut into windows, and datasets that are cut on disk."""
