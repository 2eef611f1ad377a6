"""Testing, from the arguments of `tools/test.py`."""

from collections.abc import Mapping
from numbers import Real
from pathlib import Path
from typing import Any

from mmengine import Config
from mmengine.dist import is_main_process
from mmengine.evaluator import Evaluator
from mmengine.registry import DefaultScope

from msyolo.checkpoint.building import fit_config, load_model
from msyolo.checkpoint.file import LAST, read_checkpoint, recorded
from msyolo.config.data import DATASET, evaluators, innermost, point_test_at, test_loader
from msyolo.config.editing import kind, load_config, merge_options, nested, scope_of
from msyolo.datasets.selection import scenes_to_score
from msyolo.errors import UserError
from msyolo.evaluation.report import METRICS, PREDICTIONS, SUBMISSION, write_report, write_scores
from msyolo.evaluation.results import split_notes
from msyolo.files import LOCK, check_outside, locked
from msyolo.formats import Dataset, read_dataset
from msyolo.imagery.images import open_image
from msyolo.inference.backends.openmmlab import scoring_threshold
from msyolo.inference.detector import Detector
from msyolo.weights import SHIPPED, locate

from .distributed import join
from .evaluating import detect_scenes, tiling_for
from .runner import keep_freed_memory


def test(
    config: str | Path,
    checkpoint: str | Path,
    data: str | Path | Dataset | None = None,
    imgsz: int | None = None,
    split: str | None = None,
    work_dir: str | Path | None = None,
    show_dir: str | Path | None = None,
    launcher: str = "none",
    cfg_options: dict[str, Any] | None = None,
    tile: int | None = None,
) -> dict[str, Any] | None:
    """Score `checkpoint`, write the result files, and return the scores.

    The result is None in all but the main process, and for a split with no labels, which gets a zip to submit instead.
    """
    cfg, stored, options = load_config(config), read_checkpoint(checkpoint), cfg_options or {}
    merge_options(cfg, options)
    classes = recorded(stored["meta"]).get("classes")
    folder = _read_data(cfg, data, stored["meta"].get("settings") or {}, classes)
    split = split or innermost(test_loader(cfg)).get("split") or folder.default_test_split
    point_test_at(cfg, folder)
    merge_options(fit_config(cfg, stored, imgsz), options)  # again, so that they also win over the edits above
    model, info = load_model(checkpoint, cfg, stored)
    out = Path(work_dir or _default_folder(locate(checkpoint), stored["meta"], f"{folder.name}-{split}"))
    del stored

    dataset = cfg.test_dataloader.dataset
    scenes, on_leaks = scenes_to_score(folder, split, dataset.get("indices"), info.trained_on)
    if not scenes:
        raise UserError(
            f"{checkpoint} was trained on every image of the {split} split of {folder.root}. Give other --data."
        )
    if show_dir is not None:
        check_outside(show_dir := Path(show_dir), *folder.folders)
        show_dir.mkdir(parents=True, exist_ok=True)
    join(launcher, cfg)
    keep_freed_memory()
    detector = Detector.of(model, info, cfg)
    tiling, on_tiles = tiling_for(detector, scenes, dataset.get("tile") if tile is None else tile)
    sized = "" if info.resize == "none" else f" at {info.imgsz} px"
    notes = [f"Data: {folder.root} ({folder.format}), {split} split, {len(scenes)} images{sized}."]
    with open_image(scenes[0].files[0].image, info.bands, info.stretch) as first:
        notes += first.notes()
    if not classes:
        notes.append(f"The checkpoint does not name its classes, so they are taken as: {', '.join(folder.classes)}.")
    _say(*notes, *on_leaks, *on_tiles, *split_notes(folder, split))

    labelled = split not in folder.unlabelled
    with DefaultScope.overwrite_default_scope(scope_of(cfg)):
        ours, *own = evaluators(cfg, "test")
        evaluator = Evaluator([ours, *(each for each in own if labelled or each.get("format_only"))])
        detect_scenes(detector, scenes, tiling, scoring_threshold(model), evaluator, show_dir)
        return _report(evaluator, len(scenes), out, labelled)


def _say(*lines: str) -> None:
    if is_main_process():
        print(*lines, sep="\n", flush=True)


def _report(evaluator: Evaluator, count: int, out: Path, labelled: bool) -> dict[str, Any] | None:
    """Our files come first, so that a fault in the config's own evaluator does not cost them."""
    ours, *own = evaluator.metrics
    ours.evaluate(count)
    if not is_main_process():
        Evaluator(own).evaluate(count)
        return None
    with locked(out / LOCK):
        write_report(ours.latest, out, labelled)
        others = {key: float(value) for key, value in Evaluator(own).evaluate(count).items() if isinstance(value, Real)}
        if not labelled:
            _say(f"The split has no labels to score. Wrote {out / SUBMISSION} to submit.")
            return None
        scores = ours.latest.scores | ({"own_evaluator": others} if others else {})
        write_scores(scores, out)
    _say(f"Wrote {METRICS}, {PREDICTIONS}/ and charts in {out}")
    return scores


def _default_folder(file: Path, meta: Mapping[str, Any], name: str) -> Path:
    """Beside the checkpoint, and apart from that of any other checkpoint of its run."""
    if file in SHIPPED.values():
        return Path("work_dirs", "shipped", file.stem, name)
    if file.name != LAST:
        return file.with_name(f"{name}-{file.stem}")
    epoch, epochs = meta.get("epoch", 0), ((meta.get("settings") or {}).get("train_cfg") or {}).get("max_epochs", 0)
    return file.with_name(f"{name}-last-{epoch}" if 0 < epoch < epochs else name)


def _read_data(cfg: Config, data: str | Path | Dataset | None, settings: Mapping[str, Any], classes: Any) -> Dataset:
    """The folder given, else the config's if it exists, else the one that the checkpoint was trained on."""
    own = innermost(test_loader(cfg))
    classes = classes or own.get("metainfo", {}).get("classes")
    if isinstance(data, Dataset):
        return data if data.classes == tuple(classes or data.classes) else read_dataset(data.root, classes)
    if data is None:
        candidates = own, *nested(settings.get("test_dataloader"))
        roots = [node["data_root"] for node in candidates if node.get("type") == DATASET]
        if not roots:
            raise UserError(f"Scoring reads a dataset folder as it lies, not through {kind(own)}. Give --data PATH.")
        data = next((root for root in roots if Path(root).expanduser().exists()), None)
        if data is None:
            raise UserError(f"There is no dataset at {' or '.join(dict.fromkeys(roots))}. Give --data PATH.")
    return read_dataset(data, classes)
