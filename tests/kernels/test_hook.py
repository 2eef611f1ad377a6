"""The start-up hook, each time in a new interpreter that never imports msyolo by name."""

import json
import subprocess
import sys

import pytest

SPAWN = """
import multiprocessing

def overlap():
    import torch
    from mmcv.ops import box_iou_rotated
    return box_iou_rotated(torch.tensor([[0., 0, 4, 2, 0]]), torch.tensor([[1., 0, 4, 2, 0]])).item()

if __name__ == "__main__":
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        print(pool.apply(overlap))
"""

# Behaves as a compiled mmcv does, down to its error text and to registering itself while it loads.
COMPILED = """
import sys, types
sys.modules[__name__] = types.ModuleType(__name__)

def roi_pool_forward():
    return "compiled"

def box_iou_rotated():
    return "compiled"

def nms(*args, **kwargs):
    raise RuntimeError("nms_impl: implementation for device cpu not found.")

def min_area_polygons(*args):
    raise RuntimeError("'min_area_polygons' not implemented for 'BFloat16'")

def roi_pool_backward(source, target):
    target.view(-1).copy_(source.view(-1))

def nms_rotated():
    raise RuntimeError("out of memory")
"""

USE_COMPILED = """
import importlib, torch
ext = importlib.import_module("mmcv._ext")
print(ext.roi_pool_forward(), ext.box_iou_rotated())
print(ext.nms(torch.tensor([[0., 0, 4, 4], [0, 0, 4, 5]]), torch.tensor([.1, .9]), 0.5, 0).tolist())
corners = torch.zeros(1, 8, dtype=torch.bfloat16)
ext.min_area_polygons(torch.ones(1, 18, dtype=torch.bfloat16), corners)
source, target = (torch.rand(1, 2, 3, 4).to(memory_format=torch.channels_last) for _ in range(2))
ext.roi_pool_backward(source, target)
print(corners.sum().item(), torch.equal(source, target))
try:
    ext.nms_rotated()
except RuntimeError as error:
    print(error)
"""


def run_script(folder, source):
    script = folder / "script.py"
    script.write_text(source)
    return subprocess.run([sys.executable, script], check=True, stdout=subprocess.PIPE, text=True).stdout


def test_start_up_loads_nothing_heavy(tmp_path):
    modules = set(json.loads(run_script(tmp_path, "import json, sys; print(json.dumps(list(sys.modules)))")))
    assert "_msyolo" in modules
    assert not modules & {"torch", "numpy", "mmcv", "msyolo"}


def test_kernels_work_in_a_spawned_process(tmp_path):
    assert float(run_script(tmp_path, SPAWN).splitlines()[-1]) == pytest.approx(0.6)


def test_a_compiled_kernel_wins_unless_it_lacks_the_device_or_precision(tmp_path):
    (tmp_path / "mmcv").mkdir()
    (tmp_path / "mmcv" / "__init__.py").touch()
    (tmp_path / "mmcv" / "_ext.py").write_text(COMPILED)
    assert run_script(tmp_path, USE_COMPILED).splitlines() == ["compiled compiled", "[1]", "8.0 True", "out of memory"]
