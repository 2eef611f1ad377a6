"""Score any tool's Task1_<class>.txt files against a dataset's labels, under every protocol at once."""

import argparse
import json
import sys

from msyolo.cli import add_split_argument, as_tool


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", help="the dataset, in any supported layout")
    parser.add_argument("predictions", help="the folder that holds the Task1 files")
    add_split_argument(parser)
    parser.add_argument("--json", action="store_true", help="print the scores as JSON, and nothing else")
    arguments = parser.parse_args()
    with as_tool(stack=False):
        from msyolo.evaluation.reading import read_results
        from msyolo.formats import read_dataset
        from msyolo.scoring import format_table

        results, notes = read_results(read_dataset(arguments.data), arguments.predictions, arguments.split)
        print(*notes, sep="\n", file=sys.stderr if arguments.json else sys.stdout)
        print(json.dumps(results.scores, indent=2) if arguments.json else format_table(results.scores))


if __name__ == "__main__":
    main()
