"""Measure detectors from image to boxes, stage by stage, and in training. Ultralytics can take turns with them."""

import argparse
import json
import re

from msyolo.cli import as_tool, positive, whole_number
from msyolo.defaults import PRECISIONS, RUNTIMES


def _peer_model(text: str) -> str:
    if not re.fullmatch(r"yolo(v8|11)[nsmlx](-obb)?", text):
        raise argparse.ArgumentTypeError(f"expected a YOLOv8 or YOLO11 such as yolov8n or yolo11n-obb, not {text!r}")
    return text


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, argument_default=argparse.SUPPRESS)
    parser.add_argument("configs", metavar="CONFIG", nargs="+", help="a config, or a checkpoint for inference only")
    parser.add_argument("--data", metavar="PATH", help="a dataset folder; default: a few synthetic scenes")
    parser.add_argument("--imgsz", metavar="N", nargs="+", type=positive, help="input sizes; training uses the first")
    parser.add_argument("--batch", metavar="N", type=positive, help="default: 8 in inference, the config's in training")
    parser.add_argument("--threads", metavar="N", type=positive, help="for every side; default: PyTorch's")
    parser.add_argument("--runtime", choices=RUNTIMES, help="ours")
    parser.add_argument("--precision", choices=PRECISIONS, help="ours, in inference")
    parser.add_argument("--rounds", metavar="N", type=positive, help="turns of inference for each side; default: 5")
    parser.add_argument(
        "--epochs", metavar="N", type=whole_number, help="whole epochs to time; default: 3, and 0 for none"
    )
    parser.add_argument("--train-images", metavar="N", type=positive, help="an epoch has only so many images")
    parser.add_argument("--peer", choices=["ultralytics"], help="also run its most similar model, and print ratios")
    parser.add_argument("--peer-model", metavar="NAME", type=_peer_model, help="another one, such as yolo11n-obb")
    parser.add_argument("--json", action="store_true", default=False, help="print every round's figures as JSON")
    arguments = vars(parser.parse_args())
    as_json = arguments.pop("json")
    with as_tool(stack=False):
        from msyolo.benchmark.report.markup import to_text
        from msyolo.benchmark.speed.rounds import measure_speed
        from msyolo.benchmark.speed.tables import speed_tables

        results = measure_speed(**arguments)
        print(json.dumps(results, indent=1) if as_json else "\n\n".join(map(to_text, speed_tables(results))))


if __name__ == "__main__":
    main()
