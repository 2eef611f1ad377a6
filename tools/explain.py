"""Draw an image's wavelet sub-bands, and a checkpoint's effective receptive field with and without WTConv."""

import argparse

from msyolo.cli import add_bands_argument, as_tool


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkpoint")
    parser.add_argument("image")
    parser.add_argument("--out", metavar="DIR", required=True, help="gets subbands.png and receptive_field.png")
    add_bands_argument(parser)
    arguments = parser.parse_args()
    with as_tool():
        from msyolo.analysis.explain import explain

        print("Saved", *explain(**vars(arguments)))


if __name__ == "__main__":
    main()
