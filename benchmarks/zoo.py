"""Take a training step and a prediction with every config in the installed MMRotate's zoo.

Each goes through `train` with --data, --imgsz and --epochs, and its checkpoint through `Detector`. The data is
synthetic, and nothing is downloaded. A second run with the same --out repeats only the configs that did not pass.
"""

import argparse
import gc
import io
import json
import math
import sys
import tempfile
import time
import traceback
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import redirect_stdout
from importlib.resources import files
from pathlib import Path
from typing import Any

from msyolo.cli import as_tool, missing_package
from msyolo.errors import UserError

ZOO = Path(str(files("mmrotate")), ".mim", "configs")
IMGSZ = 96
# MMRotate cannot build these either. The first inherits a file that it lacks, and the second is for its 0.x.
BROKEN = ("rotated-retinanet-rbox-le135_r50_fpn_gwd_1x_dota.py", "s2anet-le135_r50_fpn_3x_hrsc.py")


def _savings(node: Any, name: str) -> Iterator[tuple[str, Any]]:
    """Options that drop pretrained weights, and all but 16 proposals, which is what makes a small image slow."""
    for key, child in node.items() if isinstance(node, Mapping) else enumerate(node) if isinstance(node, list) else ():
        if key == "init_cfg" and "Pretrained" in str(child):
            yield f"{name}.{key}", None
        elif key in ("num", "nms_pre", "max_per_img"):
            yield f"{name}.{key}", 16
        else:
            yield from _savings(child, f"{name}.{key}")


def step_and_predict(config: Path, folder: Path) -> None:
    """Raises unless the loss and the weights stay finite, the loss is above 0, and the checkpoint predicts."""
    from msyolo import Detector
    from msyolo.benchmark.synthetic import write_scenes
    from msyolo.checkpoint.file import read_checkpoint
    from msyolo.config.editing import load_config
    from msyolo.engine.hooks.progress import CURVES
    from msyolo.engine.training import train

    write_scenes(data := folder / "scenes", {"train": 1, "test": 1}, 128)
    options = {**dict(_savings(load_config(config).model, "model")), "default_hooks.checkpoint": None}
    last = train(config, data, IMGSZ, epochs=1, batch=1, seed=0, work_dir=folder, amp=False, cfg_options=options)
    (losses,) = read_checkpoint(last)["message_hub"]["runtime_info"][CURVES]
    if not 0 < losses["loss"] < math.inf:
        raise ValueError(f"The losses are {losses}.")
    Detector.load(last)(next(data.glob("test/images/*")), score_thr=0)


def outcome(config: Path) -> str:
    """A verdict such as "ok", "needs e2cnn" or "failed", with any details on later lines."""
    try:
        with tempfile.TemporaryDirectory() as folder, redirect_stdout(io.StringIO()):
            step_and_predict(config, Path(folder))
    except Exception as error:
        if package := missing_package(error):
            return f"needs {package}"
        if isinstance(error, UserError) and config.name in BROKEN:
            return f"broken in MMRotate\n{error}"
        return f"failed\n{traceback.format_exc()}"
    return "ok"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("only", nargs="*", help="parts of the paths of the configs to run; default: all")
    parser.add_argument("--out", type=Path, default=Path("work_dirs/zoo.json"), help="default: %(default)s")
    arguments = parser.parse_args()
    names = sorted(path.relative_to(ZOO).as_posix() for path in ZOO.rglob("*.py") if "_base_" not in path.parts)
    names = [name for name in names if any(part in name for part in arguments.only or [""])]
    results = json.loads(arguments.out.read_bytes()) if arguments.out.exists() else {}
    arguments.out.parent.mkdir(parents=True, exist_ok=True)
    with as_tool():
        from msyolo.files import replacing

        for name in (name for name in names if results.get(name) != "ok"):
            start = time.process_time()
            results[name] = outcome(ZOO / name)
            print(f"{name} ({time.process_time() - start:.0f} s of CPU): {results[name]}", flush=True)
            with replacing(arguments.out) as partial:
                partial.write_text(json.dumps(results, indent=1))
            gc.collect()
    counts = Counter(results[name].partition("\n")[0] for name in names)
    print(f"{len(names)} configs: " + ", ".join(f"{count} {word}" for word, count in counts.most_common()))
    sys.exit("failed" in counts)


if __name__ == "__main__":
    main()
