"""An area of interest: the ground on which to predict."""

from pathlib import Path

import shapely

from msyolo.errors import UserError
from msyolo.formats.gis.placing import Placed
from msyolo.formats.gis.vectors import POLYGONS, read_layers
from msyolo.formats.text import LineError
from msyolo.imagery.georeference import read_georeference


class AreaOfInterest:
    """The polygons of a vector file, in any coordinate system. Of a GeoPackage with a layer `area`, only those."""

    def __init__(self, path: Path) -> None:
        if not path.is_file():
            raise UserError(f"There is no file {path}. Give --aoi a GeoJSON, GeoPackage or Shapefile of polygons.")
        layers = read_layers(path)
        self._layers = [layer for layer in layers if layer.is_area] or layers
        for layer in self._layers:
            for shape, line in zip(layer.shapes, layer.lines, strict=True):
                if shape is not None and shapely.get_type_id(shape) not in POLYGONS:
                    raise LineError(path, line, f"a {shape.geom_type} covers no ground. Draw the area as a polygon.")
        if not any((shapely.area(layer.shapes) > 0).any() for layer in self._layers):
            raise LineError(path, None, "the file holds no polygon. Draw the area, and save the layer.")

    def on(self, image: Path) -> shapely.Geometry:
        """What it covers of a scene, in the scene's pixels. That may be empty."""
        try:
            if read_georeference(image) is None:
                raise UserError("the image has no georeference, so --aoi cannot be placed on it.")
            scene = Placed(image)
            return shapely.union_all([scene.ground(layer.shapes, layer.crs) for layer in self._layers])
        except UserError as error:
            raise UserError(f"{image}: {str(error).removeprefix(f'{image}: ')}") from None
