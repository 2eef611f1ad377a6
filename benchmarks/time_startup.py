"""Time one whole predict.py command on docs/sea.jpg, in turns with Ultralytics' `yolo obb predict`."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from msyolo.checkpoint.conversion import ULTRALYTICS_OFFLINE

ROOT = Path(__file__).resolve().parents[1]
IMAGE = ROOT / "docs/sea.jpg"
ROUNDS = 7


def main():
    with tempfile.TemporaryDirectory() as folder:
        environment = {**os.environ, **ULTRALYTICS_OFFLINE, "YOLO_CONFIG_DIR": folder, "XDG_CACHE_HOME": folder}

        def seconds(*command):
            started = time.perf_counter()
            subprocess.run(command, check=True, capture_output=True, cwd=folder, env=environment)
            return time.perf_counter() - started

        seconds(sys.executable, "-c", "import ultralytics; ultralytics.YOLO('yolo11n-obb.yaml').save('peer.pt')")
        ours = sys.executable, ROOT / "tools/predict.py", "msyolo11-n_ssdd", IMAGE, "--out=found"
        peer = Path(sys.executable).with_name("yolo"), "obb", "predict", "model=peer.pt", f"source={IMAGE}", "imgsz=416"
        print(f"first run: {seconds(*ours):.1f} s against {seconds(*peer):.1f} s")
        pairs = [(seconds(*ours), seconds(*peer)) for _ in range(ROUNDS)]
    ratios = [first / second for first, second in pairs]
    print("later runs: {:.2f} s against {:.2f} s".format(*map(statistics.median, zip(*pairs, strict=True))))
    print(f"times its time: {statistics.median(ratios):.2f} ({min(ratios):.2f} to {max(ratios):.2f})")


if __name__ == "__main__":
    main()
