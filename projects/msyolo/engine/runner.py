"""The runner behind `tools/train.py`."""

import copy
import ctypes
import logging
import platform
import re
import uuid
from pathlib import Path
from typing import Any, Self

import torch
from mmengine import Config
from mmengine.device import get_device
from mmengine.dist import master_only
from mmengine.logging import MMLogger
from mmengine.model import is_model_wrapper
from mmengine.runner import Runner as BaseRunner
from torch import nn

from msyolo.checkpoint.file import fetched, read_checkpoint
from msyolo.checkpoint.matching import check_fit, without_derived
from msyolo.config.data import DATASET
from msyolo.config.editing import check_num_classes, kind, nested
from msyolo.errors import UserError
from msyolo.files import writing_to
from msyolo.formats import Dataset
from msyolo.formats.reader import absolute
from msyolo.models.shapes import check_stock_heads
from msyolo.nn.layout import channels_last
from msyolo.nn.stems import fit_stem, fit_stem_on_load
from msyolo.nn.winograd import use_winograd

from .distributed import wrap_on_cpu
from .finetuning import skip_pretraining, starting_weights
from .hooks.progress import announce, only_announcements
from .plan import Plan

_HEADER = b"# The full config of the run in this folder, as msyolo wrote it.\n"


def keep_freed_memory() -> None:
    """Have glibc reuse large blocks. By default it unmaps each feature map, and every step faults them all in again."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_max = -1, -4
        libc = ctypes.CDLL(None)
        libc.mallopt(trim_threshold, -1)
        libc.mallopt(mmap_max, 0)


class Runner(BaseRunner):
    """mmengine's `Runner`, channels-last, with a quiet console and with checkpoints that cannot run code."""

    data: Dataset | None = None
    _train_dataloader: Any

    @classmethod
    def from_plan(cls, plan: Plan) -> Self:
        """Its loaders take the plan's dataset, which is not read again."""
        keep_freed_memory()
        runner = cls.from_cfg(plan.cfg)
        runner.data = plan.images and plan.images.dataset
        return runner

    def train(self) -> nn.Module:
        with writing_to(Path(self.work_dir)):
            return super().train()

    def build_model(self, model: Any) -> nn.Module:
        try:
            return super().build_model(model)
        except KeyError as error:
            if not (unknown := re.search(r"(\S+) is not in the \S+ registry", str(error.args[0]))):
                raise
            raise UserError(
                f"The config's model names {unknown[1]}, which is not registered. A class of your own needs "
                "custom_imports, and a config for MMRotate 0.x needs porting."
            ) from None

    def _init_model_weights(self) -> None:
        if self._load_from:
            skip_pretraining(self.bare_model, read_checkpoint(fetched(self._load_from))["state_dict"])
        try:
            super()._init_model_weights()
        except OSError as error:
            files = {node["checkpoint"] for node in nested(self.cfg.model) if kind(node) == "Pretrained"}
            if not files:
                raise
            raise UserError(
                f"The config starts from {', '.join(sorted(files))}, which cannot be read: {error} Name a copy with "
                "--cfg-options model.backbone.init_cfg.checkpoint=FILE, or start from scratch with "
                "model.backbone.init_cfg=None."
            ) from None

    def build_optim_wrapper(self, optim_wrapper: Any) -> Any:
        """mmengine's mixed precision refuses a CPU, so ours stands in there."""
        is_stock_amp = isinstance(optim_wrapper, dict) and kind(optim_wrapper) == "AmpOptimWrapper"
        if is_stock_amp and next(self.model.parameters()).is_cpu:
            kept = {key: value for key, value in optim_wrapper.items() if key not in ("dtype", "loss_scale")}
            optim_wrapper = {**kept, "type": "msyolo.AutoAmpOptimWrapper"}
        return super().build_optim_wrapper(optim_wrapper)

    def wrap_model(self, model_wrapper_cfg: dict[str, Any] | None, model: nn.Module) -> nn.Module:
        check_stock_heads(model, self.cfg.model.get("backbone", {}))
        channels_last(model)
        use_winograd(model)
        fit_stem_on_load(model)
        if self.distributed and get_device() == "cpu":
            return wrap_on_cpu(model, self.cfg.get("find_unused_parameters", False))
        return super().wrap_model(model_wrapper_cfg, model)

    def build_logger(self, *args: Any, **kwargs: Any) -> MMLogger:
        # mmengine names a logger by the second, and a run that starts within the same one would get the other's files.
        logger = super().build_logger(*args, **{"name": uuid.uuid4().hex, **kwargs})
        only_announcements(logger)
        for handler in logger.handlers:
            if isinstance(handler, logging.FileHandler) and handler.stream:
                handler.stream.reconfigure(encoding="utf-8", errors="backslashreplace")
        return logger

    def build_visualizer(self, visualizer: Any = None) -> Any:
        # Stock configs all give theirs one name, so a process's second run would log into the folder of its first.
        if isinstance(visualizer, dict):
            visualizer = {**visualizer, "name": self.logger.instance_name}
        return super().build_visualizer(visualizer)

    @master_only
    def dump_config(self) -> None:
        """Name the copy config.py, because mim refuses a bare config name that occurs twice under its root."""
        path = Path(self.work_dir, "config.py")
        if self._resume and path.exists():
            return
        if path.exists() and not path.read_bytes().startswith(_HEADER):
            raise UserError(f"Training would overwrite {path}. Choose another --work-dir.")
        path.write_bytes(_HEADER + self.cfg.pretty_text.encode())

    def build_train_loop(self, loop: Any) -> Any:
        """A YOLO-headed model gets its batches packed, and pinned where a GPU will fetch them."""
        collate = getattr(self.bare_model, "collate", lambda: None)()
        if collate and "collate_fn" not in self._train_dataloader:
            self._train_dataloader = {
                "pin_memory": get_device() == "cuda",
                **self._train_dataloader,
                "collate_fn": collate,
            }
            if "cudnn_benchmark" not in self.cfg.get("env_cfg", {}) and not self.deterministic:
                torch.backends.cudnn.benchmark = True
        elif self.cfg.optim_wrapper.get("cuda_graphs"):
            raise UserError("CUDA graphs need a YOLO-headed model, with no batch_augments or collate_fn of its own.")
        return super().build_train_loop(loop)

    @property
    def bare_model(self) -> nn.Module:
        return self.model.module if is_model_wrapper(self.model) else self.model

    def build_dataloader(self, dataloader: Any, *args: Any, **kwargs: Any) -> Any:
        dataloader = copy.deepcopy(dataloader)
        if not dataloader.get("num_workers"):
            dataloader["persistent_workers"] = False  # torch refuses these with no workers
        for node in nested(dataloader):
            if self.data and node.get("type") == DATASET and absolute(node["data_root"]) == self.data.root:
                classes = node.get("metainfo", {}).get("classes", self.data.classes)
                node["source"] = self.data if tuple(classes) == self.data.classes else None
        return BaseRunner.build_dataloader(dataloader, *args, **kwargs)

    def load_checkpoint(self, filename: str, *args: Any, **kwargs: Any) -> dict[str, Any]:
        checkpoint, metainfo = read_checkpoint(fetched(filename)), self.train_dataloader.dataset.metainfo
        model, classes = self.bare_model, metainfo["classes"]
        with without_derived(model, checkpoint["state_dict"]) as weights:
            checkpoint["state_dict"] = weights
            if self._resume:
                check_fit(model, weights, filename)
            else:
                check_num_classes(self.cfg, classes)
                fit_stem(model, weights)
                weights, notes = starting_weights(self.cfg, model.state_dict(), classes, checkpoint, filename)
                checkpoint["state_dict"] = weights
                announce(self.logger, "\n".join(notes))
            self.call_hook("after_load_checkpoint", checkpoint=checkpoint)
            model.load_state_dict(checkpoint["state_dict"])
        self._has_loaded = True
        # mmengine's resume would execute the first, and warn that the second holds more than the data's classes.
        checkpoint["meta"].pop("config", None)
        checkpoint["meta"]["dataset_meta"] = metainfo
        return checkpoint


def add_hooks(cfg: Config) -> None:
    """Give any config, such as one inherited from MMRotate, the hooks that the shipped ones have."""
    hooks = cfg.setdefault("default_hooks", {})
    ours = {
        "last": "LastCheckpointHook",
        "runtime_info": "RuntimeInfoHook",
        "guard": "GuardHook",
        "progress": "ProgressHook",
    }
    for key, name in ours.items():
        hooks[key] = hooks.get(key) or {"type": f"msyolo.{name}"}
    if (kept := hooks.get("checkpoint", {"type": "CheckpointHook", "interval": 1})) and kind(kept) == "CheckpointHook":
        hooks["checkpoint"] = {**kept, "type": "msyolo.CheckpointHook"}
