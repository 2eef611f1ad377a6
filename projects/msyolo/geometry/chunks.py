"""How much work to take on at once."""

import torch


def chunk_size(cpu_size: int, device: torch.device) -> int:
    """The items to a chunk on `device`, given the number that suits a CPU's cache.

    A GPU pays for each launch and each wait, so it takes 16 times as many: tens of megabytes become hundreds.
    """
    return cpu_size if device.type == "cpu" else 16 * cpu_size
