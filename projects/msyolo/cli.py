"""What the tools share. It loads no torch, because mim runs every tool with -h first."""

import argparse
import io
import os
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from msyolo.defaults import LAUNCHERS
from msyolo.errors import UserError
from msyolo.quiet import import_openmmlab


def positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"expected a whole number from 1, not {text!r}")
    return int(text)


def seed(text: str) -> int:
    if not text.isdecimal() or int(text) >= 2**31:
        raise argparse.ArgumentTypeError(f"expected a whole number from 0 to {2**31 - 1}, not {text!r}")
    return int(text)


def _option(text: str) -> str:
    if "=" not in text:
        raise argparse.ArgumentTypeError(f"expected KEY=VALUE, not {text!r}")
    return text


def whole_number(text: str) -> int:
    return 0 if text == "0" else positive(text)


def add_tile_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--tile", metavar="PX", type=whole_number, help="a window's side; 0 scales images whole")


def add_bands_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--bands", metavar="N", nargs="+", type=positive, help="the bands to read, counted from 1")


def _word_or_number(text: str) -> str | float:
    return text if text.isalpha() else float(text)


def add_stretch_argument(parser: argparse.ArgumentParser) -> None:
    kinds = "linear, amplitude, power or decibels, and/or the LOW HIGH values that become black and white"
    parser.add_argument("--stretch", metavar="X", nargs="+", type=_word_or_number, help=kinds)


def add_config_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--config", metavar="FILE", help="a config that you trust, to build the model from")


def add_device_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--device", help="such as cpu or cuda:1; default: a GPU if there is one")


def add_split_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--split", choices=["train", "val", "test", "all"], help="default: test, or else val")


def add_tta_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--tta", action="store_true", help="merge eight flipped, turned and scaled views")


def add_run_arguments(parser: argparse.ArgumentParser) -> None:
    """The arguments that training and testing both take."""
    from mmengine import DictAction

    parser.add_argument("--data", metavar="PATH", help="a dataset folder, COCO .json or data.yaml")
    parser.add_argument("--imgsz", metavar="N", type=positive, help="the input's longer side, in pixels")
    add_tile_argument(parser)
    add_device_argument(parser)
    parser.add_argument(
        "--cfg-options", nargs="+", type=_option, action=DictAction, metavar="KEY=VALUE", help="override config entries"
    )
    parser.add_argument("--launcher", choices=LAUNCHERS, default="none")
    parser.add_argument("--local-rank", "--local_rank", type=int, default=0, help=argparse.SUPPRESS)


def run_arguments(parsed: argparse.Namespace) -> dict[str, Any]:
    """The parsed arguments as keywords. mmengine reads the local rank from the environment."""
    arguments = dict(vars(parsed))
    os.environ.setdefault("LOCAL_RANK", str(arguments.pop("local_rank")))
    # Without a launcher, each of torchrun's processes would train alone, into the same folder.
    if arguments["launcher"] == "none" and "TORCHELASTIC_RUN_ID" in os.environ:
        arguments["launcher"] = "pytorch"
    return arguments


def missing_package(error: BaseException | None) -> str | None:
    """The package whose absence led to `error`. OpenMMLab wraps that cause in errors of its own."""
    if isinstance(error, ModuleNotFoundError) and error.name:
        return error.name.partition(".")[0]
    return missing_package(error.__context__) if error else None


@contextmanager
def as_tool(stack: bool = True) -> Iterator[None]:
    """Show a `UserError` as one message with exit status 1. With `stack`, import OpenMMLab without its noise."""
    # Huge pages for large tensors. torch reads this once, when it loads.
    os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")
    if isinstance(sys.stdout, io.TextIOWrapper):  # a path may hold letters that the console's encoding lacks
        sys.stdout.reconfigure(errors="backslashreplace")
    if not sys.warnoptions:
        warnings.filterwarnings("ignore", module=r"(mmcv|mmdet|mmengine|mmrotate|torch)\b")
        for category in (DeprecationWarning, FutureWarning):
            warnings.filterwarnings("ignore", category=category)
    try:
        if stack:
            import_openmmlab()
        yield
    except UserError as error:
        # A loader process wraps the message in its traceback.
        sys.exit(f"error: {str(error).rpartition('UserError: ')[2].strip()}")
    except ImportError as error:
        if not (package := missing_package(error)):
            raise
        sys.exit(f"error: This needs the package {package}, which is not installed.")
    except OSError as error:
        if error.strerror is None:
            raise
        sys.exit(f"error: {error.filename}: {error.strerror}." if error.filename else f"error: {error.strerror}.")
    except KeyboardInterrupt:
        sys.exit(130)
