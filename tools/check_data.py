"""Check a dataset: its format, splits, classes and object sizes, and every problem. Exits with 1 on an error."""

import argparse
import json
import sys

from msyolo.cli import as_tool


def _png(text: str) -> str:
    if not text.lower().endswith(".png"):
        raise argparse.ArgumentTypeError(f"expected a name that ends in .png, not {text!r}")
    return text


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", help="a dataset folder, its YAML file, or a file that labels many images")
    parser.add_argument("--json", action="store_true", help="print only JSON")
    parser.add_argument(
        "--sheet", metavar="FILE.png", type=_png, help="the contact sheet; default: work_dirs/check_data/<data>.png"
    )
    arguments = parser.parse_args()
    with as_tool(stack=False):
        from msyolo.formats.check.checks import check
        from msyolo.formats.check.summary import format_text, summarise
        from msyolo.viz.contact_sheet import write_contact_sheet

        dataset, problems = check(arguments.data)
        sheet = write_contact_sheet(dataset, problems, arguments.sheet) if dataset else None
        summary = summarise(dataset, problems, sheet)
        print(json.dumps(summary, indent=2) if arguments.json else format_text(summary, problems))
    sys.exit(1 if problems.errors else 0)


if __name__ == "__main__":
    main()
