"""What users of OpenMMLab expect to work: its inference functions, loops, schedulers and hooks."""

import builtins
import errno
import io
import os
import sys
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import mmcv
import numpy as np
import pytest
import torch
from mmdet.apis import DetInferencer, inference_detector, init_detector
from mmengine.registry import DefaultScope
from mmrotate.apis import inference_detector_by_patches

from msyolo.checkpoint.file import read_checkpoint
from msyolo.engine import GuardHook, training
from msyolo.errors import UserError
from msyolo.weights import SHIPPED

BY_ITERATIONS = {"_delete_": True, "type": "IterBasedTrainLoop", "max_iters": 7}


@pytest.fixture
def train(tiny, scenes, tmp_path):
    return partial(training.train, tiny, scenes, imgsz=64, batch=2, work_dir=tmp_path / "run")


@pytest.fixture
def stopped_at(monkeypatch):
    """Run a training, and interrupt it before a step."""

    def stopped_at(step, run):
        def interrupt(self, runner, **_):
            if runner.iter == step:
                raise KeyboardInterrupt

        with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
            patch.setattr(GuardHook, "before_train_iter", interrupt)
            run()

    return stopped_at


@pytest.fixture
def scope_restored():
    """OpenMMLab's inference functions set the default scope for good."""
    with DefaultScope.overwrite_default_scope("mmrotate"):
        before = DefaultScope._instance_dict.copy()
        yield
        DefaultScope._instance_dict = before


@pytest.mark.usefixtures("scope_restored")
def test_the_inference_functions_agree_on_a_file_an_array_and_a_patch(configs, scenes, tmp_path):
    config, weights = str(configs / "msyolo/msyolo11-n_ssdd.py"), str(SHIPPED["msyolo11-n_ssdd"])
    path = str(next(scenes.glob("test/images/*")))
    model, pixels = init_detector(config, weights, device="cpu"), mmcv.imread(path)
    expected = inference_detector(model, path).pred_instances
    assert len(expected) > 0
    torch.testing.assert_close(inference_detector(model, pixels).pred_instances.bboxes, expected.bboxes)
    nms = {"type": "nms_rotated", "iou_threshold": 1}
    patched = inference_detector_by_patches(model, pixels, [96], [48], [1.0], nms).pred_instances
    torch.testing.assert_close(patched.bboxes, expected.bboxes)
    inferencer = DetInferencer(config, weights, "cpu", show_progress=False)
    for found in inferencer([path, pixels], out_dir=str(tmp_path), pred_score_thr=0)["predictions"]:
        np.testing.assert_allclose(found["bboxes"], expected.bboxes, atol=1e-3)
    assert len(list(tmp_path.glob("vis/*"))) == 2


def test_collect_env():
    from mmcv.utils import collect_env

    assert collect_env()["MMCV"] == mmcv.__version__


def test_one_cycle_resumes(train, stopped_at, tmp_path):
    cycle = {"type": "OneCycleLR", "eta_max": 0.01, "total_steps": 4, "convert_to_iter_based": True}
    run = partial(train, epochs=4, amp=False, cfg_options={"param_scheduler": [cycle]})
    stopped_at(4, run)
    resumed, unbroken = read_checkpoint(run(resume=True)), read_checkpoint(run(work_dir=tmp_path / "unbroken"))
    assert resumed["param_schedulers"] == unbroken["param_schedulers"]
    torch.testing.assert_close(resumed["state_dict"], unbroken["state_dict"])


def test_a_run_by_iterations_saves_resumes_and_ends_mosaic(tiny, scenes, stopped_at, tmp_path, capsys):
    (config := tmp_path / "own.py").write_text(f"_base_ = {str(tiny)!r}\ntrain_cfg = {BY_ITERATIONS}")
    options = {"custom_hooks.1.share": 0.3}
    run = partial(training.train, config, scenes, 64, batch=2, work_dir=tmp_path, cfg_options=options)
    stopped_at(3, run)
    for _ in range(2):
        assert read_checkpoint(run(resume=True))["meta"]["iter"] == 7
    said = capsys.readouterr().out
    assert "Resuming after iter 2." in said and "Mosaic is off from iter 6." in said


def test_stock_mixed_precision_runs_on_a_cpu(train):
    options = {"optim_wrapper.type": "AmpOptimWrapper", "optim_wrapper.loss_scale": "dynamic"}
    assert read_checkpoint(train(epochs=1, cfg_options=options))["meta"]["iter"] == 2


def test_load_from_a_url(train, tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("TORCH_HOME", str(tmp_path))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    served = train(epochs=1, work_dir=tmp_path / "served").parent
    with HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=served)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/"
        try:
            for name, cause in (("gone.pth", "404"), ("", "web page")):
                with pytest.raises(UserError, match=f"{name} gave no checkpoint.*{cause}"):
                    train(cfg_options={"load_from": url + name})
            with pytest.raises(UserError, match="is not a file"):
                read_checkpoint(url + "last.pth")
            train(epochs=1, cfg_options={"load_from": url + "last.pth"})
        finally:
            server.shutdown()
    out, requests = capsys.readouterr()
    assert f"taken from {url}last.pth" in out and requests.count("GET /last.pth") == 1


def test_a_chinese_work_folder_under_cp1252(run_tool, tiny, scenes, tmp_path, monkeypatch, capsys):
    def in_cp1252(file, mode="r", buffering=-1, encoding=None, *others, _open=open, **named):
        encoding = "cp1252" if "b" not in mode and encoding in (None, "locale") else encoding
        return _open(file, mode, buffering, encoding, *others, **named)

    folder, console = tmp_path / "船", io.TextIOWrapper(io.BytesIO(), "cp1252")
    with monkeypatch.context() as patch:
        for module in (builtins, io):
            patch.setattr(module, "open", in_cp1252)
        patch.setattr(sys, "stdout", console)
        options = "--cfg-options", "default_hooks.checkpoint.interval=1"
        run_tool("train", tiny, "--data", scenes, "--imgsz", 64, "--epochs", 1, "--work-dir", folder, *options)
    console.seek(0)
    assert "\\u8239" in console.read() and "Logging error" not in capsys.readouterr().err
    assert (folder / "last_checkpoint").read_bytes() == os.fsencode(folder / "last.pth")
    assert "船" in next(folder.glob("*/*.log")).read_text("utf-8") and (folder / "epoch_1.pth").exists()


@pytest.mark.parametrize(("interval", "place"), [(-1, "run/last.pth"), (1, "run")])
def test_a_full_disk_is_named(run_tool, tiny, scenes, tmp_path, monkeypatch, interval, place):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(torch, "save", full)
    options = "--work-dir", tmp_path / "run", "--cfg-options", f"default_hooks.checkpoint.interval={interval}"
    with pytest.raises(SystemExit, match=f"{tmp_path / place}: No space left"):
        run_tool("train", tiny, "--data", scenes, "--imgsz", 64, "--epochs", 1, *options)
