"""Write a checkpoint as an ONNX graph for stock runtimes, or as a small half-precision checkpoint to share."""

import argparse

from msyolo.cli import add_config_argument, as_tool, positive


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkpoint")
    parser.add_argument("--out", metavar="FILE", required=True, help="ends in .onnx or .pth")
    parser.add_argument("--imgsz", metavar="N", type=positive, help="the input size to record; default: as trained")
    parser.add_argument("--static", action="store_true", help="fixed shapes, for TensorRT and edge runtimes")
    add_config_argument(parser)
    arguments = parser.parse_args()
    with as_tool():
        from msyolo.export.writing import export

        print(export(**vars(arguments)))


if __name__ == "__main__":
    main()
