"""Pixels: rasters, their bands and stretch, and where they lie on the Earth."""
