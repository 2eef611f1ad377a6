"""Cut whole scenes into overlapping tiles with DOTA labels. Testing on the tiles merges them and scores the scenes."""

import argparse

from msyolo.cli import as_tool, positive


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", help="the dataset, in any supported layout")
    parser.add_argument("--out", metavar="DIR", required=True, help="a new or empty folder")
    parser.add_argument("--size", metavar="N", type=positive, default=1024, help="a tile's side (default: 1024)")
    parser.add_argument("--overlap", metavar="N", type=int, help="in pixels (default: a quarter of the side)")
    parser.add_argument("--scales", metavar="S", type=float, nargs="+", default=[1], help="such as 0.5 1 1.5")
    arguments = parser.parse_args()
    with as_tool(stack=False):
        from msyolo.formats import read_dataset
        from msyolo.tiling.writing import write_tileset

        dataset = read_dataset(arguments.data)
        counts = write_tileset(dataset, arguments.out, arguments.size, arguments.overlap, arguments.scales)
        lines = [f"{split}: {scenes} scenes, {tiles} tiles" for split, (scenes, tiles) in counts.items()]
        print(*dataset.notes, *lines, f"Wrote {arguments.out}. Train on it with --imgsz {arguments.size}.", sep="\n")


if __name__ == "__main__":
    main()
