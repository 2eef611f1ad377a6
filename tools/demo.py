"""Train YOLO11n-OBB, MS-YOLOv11 and HWANet-OBB for minutes, on synthetic scenes or your data, and compare them."""

import argparse
import sys
from pathlib import Path

from msyolo.cli import as_tool, positive


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", metavar="PATH", help="a dataset folder; default: synthetic scenes")
    parser.add_argument("--imgsz", metavar="N", type=positive, help="default: 96 on synthetic scenes, else 256")
    parser.add_argument("--epochs", metavar="N", type=positive, help="default: about 1,600 training images in all")
    parser.add_argument("--work-dir", metavar="DIR", help="default: a new folder work_dirs/demo, demo-2, ...")
    arguments = parser.parse_args()
    with as_tool(stack=False):
        from msyolo.benchmark.isolation import start_server

        start_server()  # its imports take seconds, so they go on beside this process's own
        from msyolo.benchmark.demo import run_demo

        sys.exit(0 if run_demo(Path(__file__).resolve().parents[1] / "configs", **vars(arguments)) else 1)


if __name__ == "__main__":
    main()
