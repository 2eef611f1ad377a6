"""Training and testing: the runner, its hooks and optimiser, checkpoints, and editing a config."""

from .hooks import GuardHook, LastCheckpointHook, MosaicSwitchHook
from .muon import Muon
from .pictures import PicturesHook
from .precision import AutoAmpOptimWrapper
from .progress import ProgressHook
from .schedule import RampLR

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
