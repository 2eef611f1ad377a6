"""Labels from a GIS: vector layers in any coordinate system, over georeferenced scenes."""
