"""Cut a scene's labels to its tiles."""

from collections.abc import Iterator

import numpy as np
import shapely
import torch

from .boxes import polygon_to_rbox
from .windows import OUTWARD, extent, overhang, rectangle_around


def cut_polygons(polygons: np.ndarray, windows: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
    """For each of the windows (T, 4) that cover a scene, what it shows of the scene's polygons (N, 4, 2).

    That is their indices (K,), their polygons (K, 4, 2) from the window's corner, and the shares (K,) of their areas
    in view. An object that a seam cuts becomes the rectangle, at its own angle, around the part in view. The scene's
    own edges cut nothing.
    """
    polygons = polygons.astype(np.float64)
    shapes = shapely.convex_hull(shapely.linestrings(polygons))
    angles = polygon_to_rbox(torch.from_numpy(polygons))[:, 4].numpy()
    tree = shapely.STRtree(shapes)
    opened = windows + (windows == extent(windows)) * OUTWARD * abs(polygons).max(initial=0)
    for window, reach in zip(windows, opened, strict=True):
        indices = np.sort(tree.query(shapely.box(*window), predicate="intersects"))
        pieces, shares = polygons[indices], np.ones(len(indices))
        for row in np.flatnonzero(overhang(shapely.bounds(shapes[indices]), reach) > 0):
            shape = shapes[indices[row]]
            part = shape & shapely.box(*reach)
            shares[row] = part.area / shape.area
            if shares[row]:
                pieces[row] = rectangle_around(shapely.get_coordinates(part), angles[indices[row]])
        yield indices[shares > 0], pieces[shares > 0] - window[:2], shares[shares > 0]
