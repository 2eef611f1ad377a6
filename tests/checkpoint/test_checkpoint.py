import shlex
import subprocess
import sys

import numpy as np
import pytest
import torch
from mmengine import MessageHub

from msyolo.checkpoint.file import read_checkpoint
from msyolo.checkpoint.matching import check_settings
from msyolo.errors import UserError


def test_a_stock_checkpoint_opens_without_its_log(tmp_path):
    hub = MessageHub.get_instance("stock")
    hub.update_scalar("train/loss", 1.5)
    hub.update_info("best", np.float64(0.5))
    stored = {"state_dict": {"weight": torch.ones(2)}, "meta": {"epoch": 3}, "message_hub": hub.state_dict()}
    torch.save(stored, tmp_path / "stock.pth")
    opened = read_checkpoint(tmp_path / "stock.pth")
    assert opened["state_dict"]["weight"].tolist() == [1, 1] and opened["meta"]["epoch"] == 3
    assert opened["message_hub"]["log_scalars"] == {}


@pytest.mark.parametrize("key", ["state_dict", "meta", "message_hub"])
def test_an_entry_of_the_wrong_kind_is_one_error(tmp_path, key):
    torch.save({"state_dict": {}, key: "text"}, tmp_path / "odd.pth")
    with pytest.raises(UserError, match=f"The {key} entry"):
        read_checkpoint(tmp_path / "odd.pth")


@pytest.mark.parametrize("size", [0, 10, 100_000])
def test_a_checkpoint_cut_short_is_one_error(tmp_path, size):
    torch.save({"state_dict": {"weight": torch.ones(50_000)}}, whole := tmp_path / "whole.pth")
    (tmp_path / "cut.pth").write_bytes(whole.read_bytes()[:size])
    with pytest.raises(UserError, match="cut short"):
        read_checkpoint(tmp_path / "cut.pth")


@pytest.mark.parametrize(
    ("start", "cause"),
    [
        ("\ufeff\n<!DOCTYPE html><html>", "a web page"),
        ("version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 1\n", "a Git LFS pointer"),
    ],
)
def test_what_a_failed_download_leaves_is_named(tmp_path, start, cause):
    (tmp_path / "model.pth").write_bytes(start.encode())
    with pytest.raises(UserError, match=f"model.pth is {cause}"):
        read_checkpoint(tmp_path / "model.pth")


@pytest.mark.parametrize("contents", [b"\x80\x02J\x01", b"\x80\x02X\x02\x00\x00\x00\xff\xfe", b"c\xe9\n"])
def test_stray_bytes_are_one_error(tmp_path, contents):
    (tmp_path / "model.pth").write_bytes(contents)
    with pytest.raises(UserError, match="not a PyTorch checkpoint"):
        read_checkpoint(tmp_path / "model.pth")


def test_the_zoos_old_format_opens_after_the_command_in_its_error(tmp_path):
    torch.save({"state_dict": {"weight": torch.ones(3)}}, tmp_path / "OLD.pth", _use_new_zipfile_serialization=False)
    with pytest.raises(UserError, match="old format") as refusal:
        read_checkpoint(tmp_path / "OLD.pth")
    subprocess.run(
        [sys.executable, *shlex.split(str(refusal.value).partition(": python")[2])], cwd=tmp_path, check=True
    )
    assert read_checkpoint(tmp_path / "NEW.pth")["state_dict"]["weight"].tolist() == [1, 1, 1]


@pytest.mark.parametrize("key", ["dropout", "drop_path", "drop_path_rate", "drop_rate"])
def test_a_config_may_differ_in_what_only_training_drops(key):
    trained = {"backbone": {key: 0.2, "depth": 2}}
    check_settings(trained, {"backbone": {"depth": 2}}, "last.pth")
    with pytest.raises(UserError, match="depth=2"):
        check_settings(trained, {"backbone": {key: 0.2, "depth": 3}}, "last.pth")
