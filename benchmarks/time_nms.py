"""Time `mmcv.ops.nms_rotated` on clusters of ten ship-sized boxes in a 1024 px tile, at threshold 0.3.

    python benchmarks/time_nms.py [COUNT ...]

Run it again with a Python whose mmcv is compiled to time that kernel on the same boxes.
"""

import resource
import sys
import time

import numpy as np
import torch
from mmcv.ops import nms_rotated


def candidates(count):
    rng = np.random.default_rng(0)
    ships = rng.uniform([0, 0, 20, 8, -np.pi / 2], [1024, 1024, 80, 24, np.pi / 2], (count // 10, 5))
    boxes = ships.repeat(10, 0) + rng.normal(0, [2, 2, 2, 1, 0.05], (len(ships) * 10, 5))
    return torch.tensor(boxes).float(), torch.tensor(rng.permutation(len(boxes))).float()


if __name__ == "__main__":
    nms_rotated(*candidates(10), 0.3)  # the first call imports the kernel
    for count in map(int, sys.argv[1:] or [10, 100, 300, 3000, 30000]):
        boxes, scores = candidates(count)
        times = []
        while sum(times) < 0.3:
            start = time.process_time()
            _, kept = nms_rotated(boxes, scores, 0.3)
            times.append(time.process_time() - start)
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
        print(f"{count} boxes, {len(kept)} kept: {1e3 * np.median(times):.2f} CPU ms; process peak {peak:.2f} GB")
