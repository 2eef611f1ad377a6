"""What the user sees while a run goes on."""

import logging
import time
from collections import defaultdict
from pathlib import Path
from typing import Any

import torch
from mmengine.dist import is_main_process
from mmengine.hooks import Hook
from mmengine.runner import Runner
from torch import Tensor
from tqdm import tqdm

from msyolo.registry import HOOKS
from msyolo.viz.charts import plot_curves

CURVES = "curves"
"""The message hub's entry with one dict of mean losses per finished epoch, and under "val/" any mAP after it."""

_PLOTTED_SCORES = ("mAP", "mAP50", "mAP50_95")

# What mmengine warns of in every healthy run: a registry that MMRotate has no child of, its own file backends, and a
# YOLO head's constant.
_FALSE_ALARMS = (
    "Failed to search registry",
    '"FileClient" will be',
    '"HardDiskBackend" is the alias',
    ".bins is skipped",
)


def announce(logger: logging.Logger, message: str) -> None:
    """Log a line that also reaches a console under `only_announcements`."""
    logger.info(message, extra={"announced": True})


def _is_for_console(record: logging.LogRecord) -> bool:
    warning = record.levelno >= logging.WARNING and not any(text in str(record.msg) for text in _FALSE_ALARMS)
    return warning or hasattr(record, "announced")


def only_announcements(logger: logging.Logger) -> None:
    """Keep announcements and warnings on the console, as bare text. The log file still gets everything."""
    for handler in logger.handlers:
        if not isinstance(handler, logging.FileHandler):
            handler.addFilter(_is_for_console)
            handler.setFormatter(logging.Formatter("%(message)s"))


def progress_bar(description: str, total: int) -> tqdm:
    return tqdm(desc=description, total=total, leave=False, disable=None if is_main_process() else True)


@HOOKS.register_module()
class ProgressHook(Hook):
    """A bar on a terminal, a line per epoch with the losses and the time left, and WORK_DIR/curves.png."""

    def before_train(self, runner: Runner) -> None:
        self._started, self._first_iter, self._plotted = time.monotonic(), runner.iter, 0.0

    def _time_left(self, runner: Runner, done: int) -> str:
        pace = (time.monotonic() - self._started) / (done - self._first_iter)
        return f"{tqdm.format_interval(pace * (runner.max_iters - done))} left"

    def before_train_epoch(self, runner: Runner) -> None:
        self._steps: defaultdict[str, list[Tensor]] = defaultdict(list)  # left on the device until the epoch ends
        steps = runner.max_iters // runner.max_epochs  # a run by iterations is one epoch
        self._bar = progress_bar(f"Epoch {runner.epoch + 1}/{runner.max_epochs}", steps)

    def after_train_iter(self, runner: Runner, batch_idx: int, data_batch: Any = None, outputs: Any = None) -> None:
        for name in (name for name in outputs if "loss" in name):
            self._steps[name].append(outputs[name].detach())
        logged = runner.message_hub.log_scalars.get("train/loss")
        loss = f"loss {logged.mean(50):.3f}, " if logged else ""
        self._bar.set_postfix_str(loss + self._time_left(runner, runner.iter + 1), refresh=False)
        self._bar.update()

    def after_train_epoch(self, runner: Runner) -> None:
        self._bar.close()
        if not self._steps:  # a run by iterations that was resumed at its end
            return
        means = {name: float(torch.stack(values).cpu().double().mean()) for name, values in self._steps.items()}
        curves = [*runner.message_hub.get_info(CURVES, []), means]
        runner.message_hub.update_info(CURVES, curves)
        losses = "  ".join(f"{name} {value:.3f}" for name, value in means.items())
        left = self._time_left(runner, runner.iter)
        announce(runner.logger, f"Epoch {runner.epoch + 1}/{runner.max_epochs}  {losses}  {left}")
        # Drawing takes about a second, which short epochs cannot spare each time.
        if time.monotonic() > self._plotted + 120:
            self._plot(runner)

    def after_train(self, runner: Runner) -> None:
        self._plot(runner)

    def _plot(self, runner: Runner) -> None:
        if is_main_process() and (curves := runner.message_hub.get_info(CURVES)):
            plot_curves(curves, Path(runner.work_dir, "curves.png"))
            self._plotted = time.monotonic()

    def after_val_epoch(self, runner: Runner, metrics: Any = None) -> None:
        scores = (f"{key.removeprefix('msyolo/')} {value:.3f}" for key, value in metrics.items() if "mAP" in key)
        announce(runner.logger, f"Validation  {'  '.join(scores)}")
        if curves := runner.message_hub.get_info(CURVES):
            plotted = (key for key in metrics if key.rpartition("/")[2] in _PLOTTED_SCORES)
            curves[-1].update({f"val/{key.removeprefix('msyolo/')}": float(metrics[key]) for key in plotted})
