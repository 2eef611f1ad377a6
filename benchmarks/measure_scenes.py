"""Measure whole-scene prediction on a mosaic of a data set's test images."""

import argparse
import math
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import cv2
import numpy as np
import rasterio

from msyolo.cli import as_tool
from msyolo.formats import read_dataset, read_image
from msyolo.imagery.images import open_image
from msyolo.tiling.rule import default_overlap

PLACE = {"crs": "EPSG:32631", "transform": rasterio.Affine(1, 0, 5e5, 0, -1, 5.7e6)}
LAYOUT = {"tiled": True, "compress": "deflate", "sparse_ok": True}


def write_mosaic(path, samples, side):
    """Rows of images, each scaled to `side` as it would be alone. Returns their labels in the mosaic's pixels."""
    across = math.ceil(math.sqrt(len(samples)))
    canvas, polygons, top = np.zeros((across * side, across * side, 3), np.uint8), [], 0
    for start in range(0, len(samples), across):
        left, bottom = 0, top
        for sample in samples[start : start + across]:
            size = np.array([sample.width, sample.height])
            width, height = np.round(size * side / size.max()).astype(int).tolist()
            canvas[top : top + height, left : left + width] = cv2.resize(read_image(sample.image), (width, height))
            polygons.append(sample.polygons * (width, height) / size + (left, top))
            left, bottom = left + width, max(bottom, top + height)
        top = bottom
    with rasterio.open(path, "w", "GTiff", across * side, top, 3, dtype="uint8", **PLACE, **LAYOUT) as file:
        file.write(canvas[:top].transpose(2, 0, 1)[::-1])
    return np.concatenate(polygons)


def accuracy(detector, samples, path):
    from msyolo.scoring import Truth, score

    polygons = write_mosaic(path, samples, detector.info.image_side)
    labels, difficult = (np.concatenate([getattr(each, key) for each in samples]) for key in ("labels", "difficult"))
    alone = [detector(each.image, 0.001, tile=0) for each in samples]
    for name, truths, found in (
        ("one by one", [Truth.of(each) for each in samples], alone),
        ("mosaic", [Truth(polygons, labels, difficult)], [detector(path, 0.001)]),
    ):
        print(f"{name}: mAP50 {score(truths, found, detector.classes)['mAP50']:.4f}")


def rate(detector, samples, path):
    from msyolo.geometry.tiles import tile_windows

    side, batch = detector.info.image_side, 8
    write_mosaic(path, samples, side)
    with open_image(path) as scene:
        tiles = [scene.read(window) for window in tile_windows(scene.width, scene.height, side, default_overlap(side))]
    tiles = [tile for tile in tiles if tile.any()]
    jobs = {
        "bare": lambda: [
            detector.backend(np.stack([detector.to_input(tile)[0] for tile in tiles[at : at + batch]]), 0.25)
            for at in range(0, len(tiles), batch)
        ],
        "scene": lambda: detector(path, batch=batch).to_geojson(),
    }
    rates = {name: [] for name in jobs}
    for name in list(jobs) * 4:
        start = time.perf_counter()
        jobs[name]()
        rates[name].append(len(tiles) / (time.perf_counter() - start))
    bare, whole = (statistics.median(each[1:]) for each in rates.values())  # the first round warms up
    print(f"{len(tiles)} tiles, {detector.backend.runtime}: bare {bare:.1f}/s, scene {whole:.1f}/s, {whole / bare:.0%}")


def memory(checkpoint, samples, path, rows):
    for side in (6000, 20_000):
        with rasterio.open(path, "w", "GTiff", side, side, 1, dtype="uint16", **PLACE, **LAYOUT) as file:
            for index, top in enumerate(range(0, min(rows, side), 512)):
                image = cv2.resize(read_image(samples[index % len(samples)].image), (512, 512))[: side - top, :, 0]
                strip = np.tile(image.astype(np.uint16) * 8 + 1, side // 512 + 1)[:, :side]
                file.write(strip, 1, window=((top, top + len(strip)), (0, side)))
        tool = Path(__file__).parents[1] / "tools/predict.py"
        process = subprocess.Popen([sys.executable, tool, checkpoint, path, "--out", path.parent / "out"])
        _, status, usage = os.wait4(process.pid, 0)
        print(f"{side} px: status {status}, peak {usage.ru_maxrss / 1024:.0f} MiB")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["accuracy", "rate", "memory"])
    parser.add_argument("checkpoint")
    parser.add_argument("data", help="the folder that the checkpoint was trained on")
    parser.add_argument("--images", type=int, help="use only the first so many")
    parser.add_argument("--rows", type=int, default=20_000, help="for memory: leave the rows below as no-data")
    arguments = parser.parse_args()
    samples = read_dataset(arguments.data).split("test")[: arguments.images]
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "mosaic.tif")
        if arguments.what == "memory":
            return memory(arguments.checkpoint, samples, path, arguments.rows)
        with as_tool():
            from msyolo import Detector

            {"accuracy": accuracy, "rate": rate}[arguments.what](Detector.load(arguments.checkpoint), samples, path)


if __name__ == "__main__":
    main()
