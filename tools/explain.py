"""Draw an image's wavelet sub-bands, and a checkpoint's effective receptive field with and without WTConv."""

import argparse

from msyolo.cli import as_tool, positive


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkpoint")
    parser.add_argument("image")
    parser.add_argument("--out", metavar="DIR", required=True, help="gets subbands.png and receptive_field.png")
    parser.add_argument("--bands", metavar="N", nargs="+", type=positive, help="one, or red, green and blue, from 1")
    arguments = parser.parse_args()
    with as_tool():
        from msyolo.analysis.explain import explain

        print("Saved", *explain(**vars(arguments)))


if __name__ == "__main__":
    main()
