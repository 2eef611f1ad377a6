"""The papers' layers in plain PyTorch. Feature maps are (B, C, H, W) throughout."""

from .conv import Conv
from .counting import count_parameters
from .csp import Bottleneck, C2f, C3k, Unit
from .gsconv import GSBottleneck, GSConv
from .hfdsa import HFDSA
from .lem import LEM
from .mix import EPA, MSPLCK, MixStructureBlock
from .psa import C2PSA
from .shift import FeatureShift
from .siim import C2SIIM, SIIM
from .sppf import SPPF
from .wavelet import BASES, WaveletTransform
from .wtconv import WTConv

__all__ = [
    "BASES",
    "C2PSA",
    "C2SIIM",
    "EPA",
    "HFDSA",
    "LEM",
    "MSPLCK",
    "SIIM",
    "SPPF",
    "Bottleneck",
    "C2f",
    "C3k",
    "Conv",
    "FeatureShift",
    "GSBottleneck",
    "GSConv",
    "MixStructureBlock",
    "Unit",
    "WTConv",
    "WaveletTransform",
    "count_parameters",
]
