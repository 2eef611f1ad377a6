"""Check that detectors can learn four training images by heart, to mAP50 0.8. Exit status 1 if one cannot."""

import argparse
import sys

from msyolo.cli import as_tool, positive


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("configs", nargs="+", metavar="CONFIG")
    parser.add_argument("--data", metavar="PATH", required=True, help="a dataset folder, in any supported layout")
    parser.add_argument("--imgsz", metavar="N", type=positive, default=320, help="default: %(default)s")
    parser.add_argument("--passes", metavar="N", type=positive, default=200, help="the most passes over the images")
    arguments = parser.parse_args()
    with as_tool():
        from msyolo.analysis.overfit import TARGET, overfit

        failed = False
        for config in arguments.configs:
            map50, passes, seconds = overfit(config, arguments.data, arguments.imgsz, arguments.passes)
            verdict = "ok" if map50 >= TARGET else "FAILED"
            print(f"{verdict}  {config}  mAP50 {map50:.3f} after {passes} passes, {seconds:.0f} s", flush=True)
            failed |= map50 < TARGET
        sys.exit(int(failed))


if __name__ == "__main__":
    main()
