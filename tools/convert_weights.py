"""Convert Ultralytics YOLO11 or YOLOv8 weights, oriented or upright, into a checkpoint of the matching baseline.

This tool must unpickle its input, which can run any code: use it only on files that you trust.
It needs the package ultralytics, whose licence (AGPL-3.0) may also cover the weights.
"""

import argparse

from msyolo.cli import as_tool


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("config", help="a baseline, such as configs/baselines/yolo11-n-obb_dior-r.py")
    parser.add_argument("source", metavar="ULTRALYTICS.pt")
    parser.add_argument("--out", metavar="FILE.pth", required=True)
    arguments = parser.parse_args()
    with as_tool():
        from msyolo.checkpoint.conversion import convert_weights

        convert_weights(**vars(arguments))
        print(f"Saved {arguments.out}")


if __name__ == "__main__":
    main()
