"""The runner behind the tools."""

import ctypes
import platform
import uuid
from pathlib import Path
from typing import Any

import torch
from mmengine import Config
from mmengine.device import get_device
from mmengine.dist import is_distributed, master_only
from mmengine.logging import MMLogger
from mmengine.model import is_model_wrapper
from mmengine.runner import Runner as BaseRunner
from torch import nn

from msyolo.checkpoint.file import check_fit, read_checkpoint
from msyolo.engine.hooks.progress import announce, only_announcements
from msyolo.errors import UserError
from msyolo.nn.winograd import use_winograd

from .distributed import join_on_cpu, wrap_on_cpu

_HEADER = b"# The full config of the run in this folder, as msyolo wrote it.\n"


def _keep_freed_memory() -> None:
    """Have glibc reuse large blocks. By default it unmaps each feature map, and every step faults them all in again."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_max = -1, -4
        libc = ctypes.CDLL(None)
        libc.mallopt(trim_threshold, -1)
        libc.mallopt(mmap_max, 0)


class Runner(BaseRunner):
    """mmengine's `Runner`, channels-last, with a quiet console and with checkpoints that cannot run code."""

    def setup_env(self, env_cfg: dict[str, Any]) -> None:
        if self.distributed and get_device() == "cpu" and not is_distributed():
            join_on_cpu(self.launcher, env_cfg.get("dist_cfg", {}))
        super().setup_env(env_cfg)
        _keep_freed_memory()

    def wrap_model(self, model_wrapper_cfg: dict[str, Any] | None, model: nn.Module) -> nn.Module:
        nn.Module.to(model, memory_format=torch.channels_last)
        use_winograd(model)
        if self.distributed and get_device() == "cpu":
            return wrap_on_cpu(model, self.cfg.get("find_unused_parameters", False))
        return super().wrap_model(model_wrapper_cfg, model)

    def build_logger(self, *args: Any, **kwargs: Any) -> MMLogger:
        # mmengine names a logger by the second, and a run that starts within the same one would get the other's files.
        logger = super().build_logger(*args, **{"name": uuid.uuid4().hex, **kwargs})
        only_announcements(logger)
        return logger

    @master_only
    def dump_config(self) -> None:
        """Name the copy config.py, because mim refuses a bare config name that occurs twice under its root."""
        path = Path(self.work_dir, "config.py")
        if self._train_loop is None or (self._resume and path.exists()):
            return
        if path.exists() and not path.read_bytes().startswith(_HEADER):
            raise UserError(f"Training would overwrite {path}. Choose another --work-dir.")
        path.write_bytes(_HEADER + self.cfg.pretty_text.encode())

    @staticmethod
    def build_dataloader(dataloader: Any, *args: Any, **kwargs: Any) -> Any:
        if isinstance(dataloader, dict) and not dataloader.get("num_workers"):
            dataloader = {**dataloader, "persistent_workers": False}  # torch refuses these with no workers
        return BaseRunner.build_dataloader(dataloader, *args, **kwargs)

    def load_checkpoint(self, filename: str, *args: Any, **kwargs: Any) -> dict[str, Any]:
        checkpoint = read_checkpoint(filename)
        checkpoint["meta"].pop("config", None)  # mmengine's resume would execute this text
        if not self._resume:
            self._keep_what_fits(checkpoint, filename)
        else:
            check_fit(self.bare_model, checkpoint["state_dict"], filename)
        self.call_hook("after_load_checkpoint", checkpoint=checkpoint)
        self.bare_model.load_state_dict(checkpoint["state_dict"])
        self._has_loaded = True
        return checkpoint

    @property
    def bare_model(self) -> nn.Module:
        return self.model.module if is_model_wrapper(self.model) else self.model

    def _keep_what_fits(self, checkpoint: dict[str, Any], filename: str) -> None:
        """For fine-tuning: a tensor of another shape, such as a class layer, keeps the model's starting value."""
        own, stored = self.bare_model.state_dict(), checkpoint["state_dict"]
        fitting = {key: stored[key] for key in own if key in stored and stored[key].shape == own[key].shape}
        if not fitting:
            raise UserError(f"No weight in {filename} fits this config's model.")
        checkpoint["state_dict"] = {**own, **fitting}
        announce(self.logger, f"Starting from {len(fitting)} of the model's {len(own)} tensors, taken from {filename}.")


def add_hooks(cfg: Config) -> None:
    """Give any config, such as one inherited from MMRotate, the hooks that the shipped ones have."""
    hooks = cfg.setdefault("default_hooks", {})
    for key, name in {"last": "LastCheckpointHook", "guard": "GuardHook", "progress": "ProgressHook"}.items():
        hooks[key] = hooks.get(key) or {"type": f"msyolo.{name}"}
