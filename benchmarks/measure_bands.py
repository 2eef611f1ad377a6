"""Train on one synthetic four-band GeoTIFF whose objects show only in band 4, and find those of another scene."""

import argparse
import json
from pathlib import Path

import cv2
import numpy as np
import rasterio
import shapely
from pyproj import Transformer

from msyolo import Detector
from msyolo.engine.training import train


def scene(path: Path, side: int, seed: int) -> list[shapely.Polygon]:
    """Write the raster, and beside it the labels in longitude and latitude. Return the objects in pixels."""
    random = np.random.default_rng(seed)
    ground = cv2.resize(random.uniform(600, 1400, (side // 64, side // 64, 4)), (side, side))
    values, shapes = np.moveaxis(ground + random.normal(0, 40, ground.shape), -1, 0).copy(), []
    for centre in np.mgrid[32:side:64, 32:side:64].reshape(2, -1).T:
        if random.random() < 0.6:
            size = random.uniform(20, 32), random.uniform(9, 14)
            corners = cv2.boxPoints((centre + random.uniform(-12, 12, 2), size, random.uniform(0, 180)))
            cv2.fillConvexPoly(
                values[3], np.rint((corners - 0.5) * 16).astype(int), random.uniform(2200, 3000), shift=4
            )
            shapes.append(shapely.Polygon(corners))
    path.parent.mkdir(parents=True)
    place = rasterio.Affine(0.5, 0, 5e5, 0, -0.5, 5e6)
    with rasterio.open(path, "w", "GTiff", side, side, 4, "EPSG:32631", place, "uint16") as file:
        file.write(values.astype(np.uint16))
    lonlat = Transformer.from_crs("EPSG:32631", "EPSG:4326", always_xy=True).transform
    placed = shapely.transform(shapes, lambda points: np.column_stack(lonlat(*(points * (0.5, -0.5) + (5e5, 5e6)).T)))
    features = [{"type": "Feature", "properties": {"class": "hut"}, "geometry": x.__geo_interface__} for x in placed]
    path.with_suffix(".geojson").write_text(json.dumps({"type": "FeatureCollection", "features": features}))
    return shapes


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path, help="a new folder")
    parser.add_argument("--epochs", type=int, default=15)
    arguments = parser.parse_args()
    scene(arguments.out / "data/scene.tif", 1152, 0)
    objects = scene(other := arguments.out / "other/scene.tif", 1152, 1)
    config = Path(__file__).parents[1] / "configs/msyolo/msyolo11-n_dior-r.py"
    checkpoint = train(config, arguments.out / "data", 128, arguments.epochs, work_dir=arguments.out / "run")
    found = shapely.polygons(Detector.load(checkpoint)(other).polygons)
    shared = shapely.area(shapely.intersection(found[:, None], objects))
    hits = shared >= 0.5 * shapely.area(shapely.union(found[:, None], objects))
    print(f"Found {hits.any(0).sum()} of {len(objects)} at IoU 0.5, with {(~hits.any(1)).sum()} false alarms.")


if __name__ == "__main__":
    main()
