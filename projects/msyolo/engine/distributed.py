"""Several processes without a GPU. mmengine's launchers and model wrapper assume one."""

from typing import Any
from unittest import mock

from mmengine.dist import init_dist
from mmengine.model import MMDistributedDataParallel, revert_sync_batchnorm
from torch import nn


def join_on_cpu(launcher: str, dist_cfg: dict[str, Any]) -> None:
    """Join the process group over gloo. Choosing a GPU is the only step of mmengine's launchers that a CPU lacks."""
    with mock.patch("torch.cuda.set_device"):
        init_dist(launcher, **{**dist_cfg, "backend": "gloo"})


def wrap_on_cpu(model: nn.Module, find_unused_parameters: bool) -> nn.Module:
    return MMDistributedDataParallel(
        revert_sync_batchnorm(model), broadcast_buffers=False, find_unused_parameters=find_unused_parameters
    )
