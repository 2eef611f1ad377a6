"""Training and testing: the runner, its hooks and optimiser, checkpoints, and editing a config."""

from msyolo.engine.hooks.pictures import PicturesHook
from msyolo.engine.hooks.progress import ProgressHook
from msyolo.engine.hooks.training import GuardHook, LastCheckpointHook, MosaicSwitchHook
from msyolo.engine.optim.muon import Muon
from msyolo.engine.optim.precision import AutoAmpOptimWrapper
from msyolo.engine.optim.schedule import RampLR

__all__ = [
    "AutoAmpOptimWrapper",
    "GuardHook",
    "LastCheckpointHook",
    "MosaicSwitchHook",
    "Muon",
    "PicturesHook",
    "ProgressHook",
    "RampLR",
]
