"""Detect objects in images and whole scenes. Each gets a picture, DOTA text and, if it is georeferenced, GeoJSON."""

import argparse
from functools import partial

from msyolo.cli import (
    add_bands_argument,
    add_config_argument,
    add_device_argument,
    add_stretch_argument,
    add_tile_argument,
    add_tta_argument,
    as_tool,
    positive,
)
from msyolo.defaults import DEFAULT_FORMATS, OUTPUT_FILES, PRECISIONS, RUNTIMES, SCORE_THR
from msyolo.weights import SHIPPED


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkpoint", help=f"a .pth, an .onnx, or shipped weights: {', '.join(SHIPPED)}")
    parser.add_argument("patterns", metavar="input", nargs="+", help="a file, a folder or a glob")
    parser.add_argument("--out", metavar="DIR", required=True)
    parser.add_argument(
        "--format",
        dest="formats",
        metavar="NAME",
        nargs="+",
        type=str.lower,
        choices=OUTPUT_FILES,
        help=f"what to write, of %(choices)s; default: {' '.join(DEFAULT_FORMATS)}",
    )
    parser.add_argument("--layer", metavar="NAME", help="put all scenes into one layer, such as NAME.gpkg")
    parser.add_argument("--aoi", metavar="FILE", help="predict only inside these polygons: .geojson, .gpkg or .shp")
    parser.add_argument(
        "--score-thr", metavar="X", type=float, default=SCORE_THR, help="the lowest score; default: %(default)s"
    )
    add_bands_argument(parser)
    add_stretch_argument(parser)
    add_tile_argument(parser)
    parser.add_argument("--overlap", metavar="PX", type=int, help="between windows; default: a quarter of their side")
    parser.add_argument("--batch", metavar="N", type=positive, help="windows per forward pass")
    parser.add_argument("--imgsz", metavar="N", type=positive, help="the network's input; default: as in training")
    parser.add_argument("--runtime", choices=RUNTIMES, default="auto")
    add_device_argument(parser)
    add_tta_argument(parser)
    parser.add_argument("--precision", choices=PRECISIONS, default="auto")
    add_config_argument(parser)
    arguments = vars(parser.parse_args())
    with as_tool(stack=False):
        from msyolo.inference.detector import Detector
        from msyolo.inference.files import predict_files

        model = [arguments.pop(name) for name in ("checkpoint", "imgsz", "runtime", "device", "precision", "config")]
        predict_files(partial(Detector.load, *model), **arguments)


if __name__ == "__main__":
    main()
