"""Train, test and time every row of a suite on one dataset. Writes table.md, .csv and .tex, and report.html."""

import argparse
import sys
from pathlib import Path

from msyolo.cli import add_device_argument, add_split_argument, as_tool, positive, seed


def _checkpoint(text: str) -> tuple[str, str]:
    row, _, path = text.partition("=")
    if not (row and path):
        raise argparse.ArgumentTypeError(f"expected ROW=FILE, not {text!r}")
    return row, path


def main() -> None:
    configs = Path(__file__).resolve().parents[1] / "configs"
    shipped = ", ".join(sorted(path.stem for path in configs.glob("suites/*.py")))
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suite", help=f"a suite file, or one of {shipped}")
    parser.add_argument("--data", metavar="PATH", required=True, help="a dataset folder, in any supported layout")
    parser.add_argument("--work-dir", metavar="DIR", help="default: work_dirs/<suite>-<data>; its runs are reused")
    parser.add_argument("--only", metavar="ROW", nargs="+", help="run these rows; finished ones are still shown")
    parser.add_argument("--seeds", metavar="SEED", nargs="+", type=seed, help="train every row once with each seed")
    parser.add_argument("--imgsz", metavar="N", type=positive, help="every row's input size, in pixels")
    parser.add_argument("--epochs", metavar="N", type=positive, help="every row's epochs")
    parser.add_argument("--batch", metavar="N", type=positive, help="every row's training batch")
    parser.add_argument("--crop", metavar="PX", type=positive, help="train every config on crops of this side")
    parser.add_argument("--train-images", metavar="N", type=positive, help="train on only so many images")
    parser.add_argument("--test-images", metavar="N", type=positive, help="score only so many images")
    add_split_argument(parser)
    parser.add_argument("--classes", metavar="NAME", nargs="+", help="the classes that get a column")
    parser.add_argument(
        "--checkpoints", metavar="ROW=FILE", nargs="+", type=_checkpoint, default=[], help="test these, train the rest"
    )
    parser.add_argument(
        "--reuse", metavar="FILE", nargs="+", default=[], help="take equal runs from these results.json files"
    )
    add_device_argument(parser)
    parser.add_argument("--retime", action="store_true", help="measure the speed of finished rows again")
    arguments = parser.parse_args()
    with as_tool(stack=False):
        from msyolo.benchmark.comparison import run_benchmark

        sys.exit(0 if run_benchmark(configs, **vars(arguments)) else 1)


if __name__ == "__main__":
    main()
