"""Detections as the labels of training and labelling tools. Corners are not clipped, so boxes stay rectangles."""

import json
from collections.abc import Sequence
from typing import Any

import numpy as np
import shapely

from msyolo.formats.writers.found import Found


def to_yolo(image: Found) -> str:
    """YOLO-OBB: one `class x1 y1 ... x4 y4` per line, as fractions. The format has no place for a score."""
    # Eight decimals are 0.005 px of the largest scene.
    fractions = (image.detections.polygons.astype(float) / image.size).reshape(-1, 8).tolist()
    rows = zip(image.detections.labels, fractions, strict=True)
    return "".join(f"{label} {' '.join(f'{value:.8f}' for value in corners)}\n" for label, corners in rows)


def to_labelme(image: Found, image_path: str) -> str:
    """Polygons, with X-AnyLabeling's `score`. The tools open `image_path`, which starts at this file's folder."""
    shapes = [
        {
            "label": image.classes[label],
            "score": score,
            "points": np.reshape(corners, (4, 2)).tolist(),
            "group_id": None,
            "shape_type": "polygon",
            "flags": {},
        }
        for corners, label, score in image.rows()
    ]
    about = {"imagePath": image_path, "imageData": None, "imageHeight": image.size[1], "imageWidth": image.size[0]}
    return json.dumps({"version": "5.0.1", "flags": {}, "shapes": shapes, **about}) + "\n"


def to_coco(images: Sequence[Found]) -> str:
    """A COCO dataset. The oriented box is the `segmentation`, and `bbox` is the upright box around it."""
    entries: list[dict[str, Any]] = []
    annotations: list[dict[str, Any]] = []
    for number, image in enumerate(images, 1):
        entries.append({"id": number, "file_name": image.path, "width": image.size[0], "height": image.size[1]})
        for corners, label, score in image.rows():
            box = shapely.Polygon(np.reshape(corners, (4, 2)))
            left, top, right, bottom = box.bounds
            annotations.append(
                {
                    "id": len(annotations) + 1,
                    "image_id": number,
                    "category_id": label + 1,
                    "segmentation": [corners],
                    "bbox": [left, top, round(right - left, 2), round(bottom - top, 2)],
                    "area": round(box.area, 2),
                    "iscrowd": 0,
                    "score": score,
                }
            )
    categories = [{"id": number, "name": name} for number, name in enumerate(images[0].classes, 1)]
    return json.dumps({"info": {}, "images": entries, "categories": categories, "annotations": annotations}) + "\n"
