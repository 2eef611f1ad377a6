"""HWANet's Table 7: the memory of one C2SIIM block with and without the Haar transform, as JSON."""

import json
from functools import partial

import torch

from msyolo.analysis.complexity import count
from msyolo.nn.siim import C2SIIM

# The paper's width and sides, then the sides of P3 for inputs of 640 and 1024 px.
_CHANNELS, _SIDES = 64, (16, 32, 80, 128)


def measure(side: int, haar: bool) -> dict[str, float]:
    torch.manual_seed(0)
    block, x = C2SIIM(_CHANNELS, _CHANNELS, haar=haar).eval(), torch.randn(1, _CHANNELS, side, side)
    heads, positions = _CHANNELS // 4, (side // 2 if haar else side) ** 2
    return {
        "channels": _CHANNELS,
        "side": side,
        "haar": haar,
        "activation_mb": count(block, partial(block, x))["activation_mb"],
        "matrix_mb": heads * positions**2 * x.element_size() / 1e6,
    }


if __name__ == "__main__":
    print(json.dumps([measure(side, haar) for side in _SIDES for haar in (True, False)], indent=1))
