"""Train a detector. Writes WORK_DIR/last.pth, logs and curves."""

import argparse

from msyolo.cli import (
    add_bands_argument,
    add_run_arguments,
    add_stretch_argument,
    as_tool,
    positive,
    run_arguments,
    seed,
)
from msyolo.weights import SHIPPED


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("config", help="a file, or the name of a shipped one")
    add_run_arguments(parser)
    parser.add_argument("--weights", metavar="FILE", help=f"fine-tune a checkpoint, or {', '.join(SHIPPED)}")
    add_bands_argument(parser)
    add_stretch_argument(parser)
    parser.add_argument("--epochs", metavar="N", type=positive, help="rescales the schedule; under 100, a short recipe")
    parser.add_argument("--crop", metavar="PX", type=positive, help="train on crops of this side, mostly at objects")
    parser.add_argument("--batch", metavar="N", type=positive, help="images per step and process")
    parser.add_argument("--seed", metavar="N", type=seed, help="default: the config's")
    parser.add_argument("--work-dir", metavar="DIR", help="default: work_dirs/<config name>")
    parser.add_argument("--resume", action="store_true", help="continue the run in the work folder")
    parser.add_argument(
        "--amp",
        action=argparse.BooleanOptionalAction,
        help="mixed precision where the hardware has it (the default in the shipped configs)",
    )
    parser.add_argument("--cuda-graphs", action="store_true", help="for a YOLO head; not yet tested on a GPU")
    arguments = run_arguments(parser.parse_args())
    with as_tool():
        from msyolo.engine.training import train

        train(**arguments)


if __name__ == "__main__":
    main()
