"""The CUDA tests, a profile and the comparison with Ultralytics, within ten minutes. Each part writes a text file."""

import argparse
import itertools
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

from msyolo.cli import as_tool

ROOT = Path(__file__).resolve().parents[1]
SHIPPED = "msyolo11-n_ssdd"
MODELS = {"msyolo11": "msyolo/msyolo11-n_dior-r.py", "hwanet": "hwanet/hwanet-n-obb_dior-r.py"}
SECONDS = 590


def write_configs(out, graphs):
    """Each model under both recipes, and with `graphs`, under the default one with CUDA graphs."""
    variants = {recipe: f"recipe = {recipe!r}" for recipe in ("short", "paper")}
    if graphs:
        variants["graphs"] = "recipes = dict(short=dict(optim_wrapper=dict(cuda_graphs=True)))"
    paths = {}
    for (name, base), (variant, line) in itertools.product(MODELS.items(), variants.items()):
        paths[name, variant] = out / f"{name}-{variant}.py"
        paths[name, variant].write_text(f"_base_ = {str(ROOT / 'configs' / base)!r}\n{line}\n")
    return paths


def profile(config, data, imgsz, batch):
    """Three training steps on one batch, after the first few."""
    import torch

    from msyolo.engine.plan import plan_training
    from msyolo.engine.runner import Runner

    plan = plan_training(config, data, imgsz, 30, batch)
    plan.cfg.update(work_dir=str(config.with_suffix("")), log_level="ERROR")
    runner = Runner.from_plan(plan)
    data, wrapper = next(iter(runner.train_dataloader)), runner.build_optim_wrapper(runner.optim_wrapper)
    for _ in range(5):
        runner.model.train_step(data, wrapper)
    with torch.profiler.profile() as profiler:
        for _ in range(3):
            runner.model.train_step(data, wrapper)
    for key in ("self_cpu_time_total", "self_device_time_total"):
        print(profiler.key_averages().table(sort_by=key, row_limit=25))


def accuracy(data, runtimes):
    """The shipped weights in float32, and as each runtime runs them by default."""
    from msyolo import Detector
    from msyolo.formats import read_dataset
    from msyolo.scoring import Truth, score

    dataset = read_dataset(data)
    if dataset.classes != ("ship",):
        print("Not measured: the shipped weights find ships. Give a sample of SSDD as DATA.")
        return
    samples = dataset.split(dataset.default_test_split)
    for runtime, precision in [("torch", "float32"), *((each, "auto") for each in runtimes)]:
        detector = Detector.load(SHIPPED, runtime=runtime, precision=precision)
        found = score(list(map(Truth.of, samples)), [detector(each.image, 0.001) for each in samples], dataset.classes)
        print(runtime, detector.backend.precision, *(f"{key} {found[key]:.4f}" for key in ("mAP50", "mAP50_95")))


def run(out, deadline, commands):
    """Run these at once until the deadline, and tell whether all passed."""
    processes = {}
    for name, command in commands.items():
        with (out / f"{name}.txt").open("w") as file:
            words = [sys.executable, "-u", *map(str, command)]
            processes[name] = subprocess.Popen(words, stdout=file, stderr=file, cwd=ROOT, start_new_session=True)
    try:
        for name, process in processes.items():
            try:
                outcome = "failed" if process.wait(max(deadline - time.monotonic(), 0)) else "done"
            except subprocess.TimeoutExpired:
                outcome = "ran out of time"
            print(f"{out / name}.txt: {outcome}", flush=True)
    finally:
        for process in processes.values():
            if process.poll() is None:
                os.killpg(process.pid, signal.SIGKILL)
    return all(process.wait() == 0 for process in processes.values())


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", help="a dataset, best a sample of SSDD; default: synthetic scenes")
    parser.add_argument("--out", type=Path, default=Path("work_dirs/gpu-report"))
    parser.add_argument("--imgsz", type=int, default=640)
    parser.add_argument("--batch", type=int, default=16)
    parser.add_argument("--cpu", action="store_true", help="try the report itself without a GPU")
    parser.add_argument("--part", choices=["profile", "accuracy"], help=argparse.SUPPRESS)
    given, started = parser.parse_args(), time.monotonic()
    with as_tool():
        import torch

        from msyolo.benchmark.synthetic import write_scenes

        if not (torch.cuda.is_available() or given.cpu):
            sys.exit("error: PyTorch sees no GPU.")
        (out := given.out.resolve()).mkdir(parents=True, exist_ok=True)
        data = Path(given.data or out / "synthetic").resolve()
        if not (given.data or data.exists()):
            write_scenes(data, {"train": 20 * given.batch, "test": 16}, given.imgsz)
        configs, runtimes = write_configs(out, not given.cpu), ["torch"] + ["cuda-graphs"] * (not given.cpu)
        if given.part == "profile":
            return profile(configs["msyolo11", "short"], data, given.imgsz, given.batch)
        if given.part == "accuracy":
            return accuracy(data, runtimes)

    shared = ["--data", data, "--imgsz", given.imgsz, "--batch", given.batch]
    itself = [__file__, *shared, "--out", out, *["--cpu"] * given.cpu, "--part"]
    speed = [ROOT / "tools/speed.py", *shared, "--peer=ultralytics"]
    pytest = ["-m", "pytest", "-v", "-p", "no:cacheprovider"]
    tests = {path.stem: [*pytest, path] for path in sorted((ROOT / "tests/cuda").glob("test_*.py"))}
    training = [*speed, "--rounds=1", "--epochs=3", "--train-images", 20 * given.batch]
    # Whatever is timed has the machine to itself. Each part ends by its share of the time, so that all get a turn.
    parts = [
        (0.35, {**tests, "accuracy": [*itself, "accuracy"]}),
        (0.42, {"profile": [*itself, "profile"]}),
        *(
            (0.5 + 0.08 * number, {f"predict-{each}": [*speed, SHIPPED, "--epochs=0", "--rounds=9", "--runtime", each]})
            for number, each in enumerate(runtimes)
        ),
        *(
            (0.8 + 0.2 * number, {f"train-{name}": [*training, *(configs[key] for key in configs if key[0] == name)]})
            for number, name in enumerate(MODELS)
        ),
    ]
    sys.exit(not all([run(out, started + share * SECONDS, commands) for share, commands in parts]))


if __name__ == "__main__":
    main()
