"""Score a checkpoint. Prints a table per class, and writes metrics.json, predictions/Task1_<class>.txt and charts.

A split with no labels gets submission.zip instead of scores.
"""

import argparse

from msyolo.cli import add_run_arguments, add_split_argument, add_tta_argument, as_tool, run_arguments


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("config", help="a file, or the name of a shipped one")
    parser.add_argument("checkpoint")
    add_run_arguments(parser)
    add_tta_argument(parser)
    add_split_argument(parser)
    parser.add_argument("--work-dir", metavar="DIR", help="default: <data>-<split> beside the checkpoint")
    parser.add_argument("--show-dir", metavar="DIR", help="save pictures of hits, misses and false alarms here")
    arguments = run_arguments(parser.parse_args())
    with as_tool():
        from msyolo.engine.testing import test
        from msyolo.scoring import format_table

        if scores := test(**arguments):
            print(format_table(scores))


if __name__ == "__main__":
    main()
