"""The runner behind the tools."""

import ctypes
import platform
from pathlib import Path
from typing import Any

from mmengine import Config
from mmengine.dist import master_only
from mmengine.logging import MMLogger
from mmengine.model import is_model_wrapper
from mmengine.runner import Runner as BaseRunner
from mmengine.runner.checkpoint import load_state_dict

from .checkpoint import read_checkpoint
from .progress import only_announcements


def _keep_freed_memory() -> None:
    """Have glibc reuse large blocks. By default it unmaps each feature map, and every step faults them all in again."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_max = -1, -4
        libc = ctypes.CDLL(None)
        libc.mallopt(trim_threshold, -1)
        libc.mallopt(mmap_max, 0)


class Runner(BaseRunner):
    """mmengine's `Runner`, with a quiet console, and with checkpoints that cannot run code when they load."""

    def setup_env(self, env_cfg: dict[str, Any]) -> None:
        super().setup_env(env_cfg)
        _keep_freed_memory()

    def build_logger(self, *args: Any, **kwargs: Any) -> MMLogger:
        logger = super().build_logger(*args, **kwargs)
        only_announcements(logger)
        return logger

    @master_only
    def dump_config(self) -> None:
        """Name the copy config.py, because mim refuses a bare config name that occurs twice under its root."""
        if self._train_loop is not None:
            self.cfg.dump(Path(self.work_dir, "config.py"))

    def load_checkpoint(self, filename: str, *args: Any, **kwargs: Any) -> dict[str, Any]:
        checkpoint = read_checkpoint(filename)
        checkpoint["meta"].pop("config", None)  # mmengine's resume would execute this text
        self.call_hook("after_load_checkpoint", checkpoint=checkpoint)
        model = self.model.module if is_model_wrapper(self.model) else self.model
        load_state_dict(model, checkpoint["state_dict"], logger=self.logger)
        self._has_loaded = True
        return checkpoint


def add_hooks(cfg: Config) -> None:
    """Give any config, such as one inherited from MMRotate, the hooks that the shipped ones have."""
    hooks = cfg.setdefault("default_hooks", {})
    for key, name in {"last": "LastCheckpointHook", "guard": "GuardHook", "progress": "ProgressHook"}.items():
        hooks[key] = hooks.get(key) or {"type": f"msyolo.{name}"}
