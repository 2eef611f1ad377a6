"""From a path to images paired with label files, and sorted into splits."""
