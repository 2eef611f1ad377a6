"""The supplied kernels against a compiled mmcv, in the Python that MSYOLO_COMPILED_PYTHON names."""

import os
import runpy
import subprocess
from pathlib import Path

import pytest
import torch

PYTHON = os.environ.get("MSYOLO_COMPILED_PYTHON")


@pytest.mark.skipif(not PYTHON, reason="set MSYOLO_COMPILED_PYTHON to a Python whose mmcv is compiled")
def test_values_and_gradients_equal_the_compiled_ones(tmp_path):
    cases = Path(__file__).with_name("compiled_cases.py")
    subprocess.run([PYTHON, cases, tmp_path / "compiled.pt"], check=True)
    supplied = runpy.run_path(str(cases))["results"]()
    torch.testing.assert_close(supplied, torch.load(tmp_path / "compiled.pt"), atol=2e-4, rtol=1e-4)
