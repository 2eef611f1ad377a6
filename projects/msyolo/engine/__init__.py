"""Training and testing: the runner, its loops, hooks and optimiser."""

from .hooks.checkpoint import CheckpointHook, LastCheckpointHook
from .hooks.guard import GuardHook, RuntimeInfoHook
from .hooks.mosaic import MosaicSwitchHook
from .hooks.progress import ProgressHook
from .loops import TestLoop, ValLoop
from .optim.muon import Muon
from .optim.schedule import RampLR
from .optim.wrapper import AutoAmpOptimWrapper

__all__ = [
    "AutoAmpOptimWrapper",
    "CheckpointHook",
    "GuardHook",
    "LastCheckpointHook",
    "MosaicSwitchHook",
    "Muon",
    "ProgressHook",
    "RampLR",
    "RuntimeInfoHook",
    "TestLoop",
    "ValLoop",
]
