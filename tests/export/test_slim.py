import numpy as np
import pytest
import torch

from msyolo.benchmark.jobs import describe_checkpoint
from msyolo.checkpoint.building import load_model
from msyolo.errors import UserError
from msyolo.export.writing import export


@pytest.fixture
def full(contents, tmp_path):
    """A training run's checkpoint, with private paths in it."""
    stored = contents("msyolo11-n_dior-r", backbone={"init_cfg": {"type": "Pretrained", "checkpoint": "/private/a"}})
    stored["meta"]["settings"].update(work_dir="/private/b", load_from="/private/c")
    stored["meta"]["settings"]["test_dataloader"]["dataset"]["data_root"] = "/private/d"
    torch.save({**stored, "optimizer": {"state": torch.ones(9)}}, tmp_path / "last.pth")
    return tmp_path / "last.pth"


def test_a_slim_checkpoint_is_the_same_model_and_names_no_path(full, tmp_path):
    out = tmp_path / "new folder/private.pth"
    export(full, out)
    assert b"private" in full.read_bytes() and b"private" not in out.read_bytes()
    assert out.stat().st_size < 0.55 * full.stat().st_size
    (before, info), (after, same) = load_model(full), load_model(out)
    assert info == same and describe_checkpoint(out)["tiled"]
    for key, tensor in before.state_dict().items():
        np.testing.assert_allclose(after.state_dict()[key], tensor, rtol=2**-11, atol=2**-24)
    export(out, tmp_path / "larger.pth", imgsz=128)
    assert load_model(tmp_path / "larger.pth")[1] == info.resized(128)


def test_no_checkpoint_is_overwritten(full):
    before = full.read_bytes()
    with pytest.raises(UserError, match="exists"):
        export(full, full)
    assert full.read_bytes() == before


def test_values_outside_half_precision_are_kept_or_refused(full, tmp_path):
    stored = torch.load(full)
    variance, weight = (
        next(key for key in stored["state_dict"] if key.endswith(end)) for end in ("_var", "conv.weight")
    )
    stored["state_dict"][variance][:2] = torch.tensor([1e-9, 1e9])
    torch.save(stored, full)
    export(full, tmp_path / "a.pth")
    assert torch.equal(torch.load(tmp_path / "a.pth")["state_dict"][variance], stored["state_dict"][variance])
    stored["state_dict"][weight].fill_(1e6)
    torch.save(stored, full)
    with pytest.raises(UserError, match="too large for half"):
        export(full, tmp_path / "b.pth")
    assert not (tmp_path / "b.pth").exists()
