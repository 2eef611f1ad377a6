"""What in a row's config and code can change its training, and what its testing."""

import re
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

from msyolo.config.editing import kind

from .files import digest
from .reach import code_digest
from .suite import Row

# These patterns match dotted keys. They name what to leave out, so that a key that is unknown here counts.
_NO_EFFECT = (
    r"work_dir|experiment_name|launcher|resume|log_level|log_processor|visualizer|vis_backends|val_\w+|test_evaluator"
    r"|default_hooks\.(logger|checkpoint|last|progress|timer|visualization)"
    r"|train_cfg\.(val_interval|val_begin|dynamic_intervals)"
    r"|\w+_dataloader\.(pin_memory|persistent_workers|prefetch_factor|.*\.cache_mb)"
    # Training's workers do count: each draws augmentations from a random stream of its own.
    r"|test_dataloader\.num_workers"
    # Helper variables. They count where the config uses them.
    r"|_\w*|\w+_pipeline|data_root|dataset_type|metainfo|classes"
)
# The benchmark replaces these in a config. It does not in a row's cfg_options, which are applied last.
_REPLACED = r"\w+_dataloader(\.dataset)+\.(data_root|metainfo)|model\..*\bnum_classes|randomness\.seed"
_TESTING_ONLY = r"test_dataloader|test_cfg|tta_model|model\..*\btest_cfg"
_TRAINING_ONLY = r"train_\w+|optim_wrapper|param_scheduler|recipe\w*|load_from"
_IDLE_HOOKS = ("CheckpointHook", "DetVisualizationHook", "LoggerHook", "ProgressHook")
# Readers of labels are left out because the data's digest holds what they read.
_IDLE_CODE = (
    *_IDLE_HOOKS,
    *(f"msyolo.{name}" for name in ("__version__", "viz", "benchmark.report")),
    *(f"msyolo.formats.{name}" for name in ("check", "discovery", "parsers")),
)
_VALIDATION_CODE = tuple(f"msyolo.{name}" for name in ("evaluation", "export", "inference", "scoring"))


class Stage(NamedTuple):
    jobs: tuple[str, ...]  # in jobs.py
    idle_keys: str
    idle_code: tuple[str, ...]


TRAINING = Stage(("train_row",), _TESTING_ONLY, _IDLE_CODE + _VALIDATION_CODE)
TESTING = Stage(("score_row", "time_row"), _TRAINING_ONLY, _IDLE_CODE)


def stage_digest(stage: Stage, row: Row, settings: dict[str, Any], ours: Mapping[str, bytes]) -> str:
    """`settings` are the row's config with its cfg_options, and `ours` is this package's source."""
    settings = {**settings, "test_dataloader": settings.get("test_dataloader") or settings.get("val_dataloader")}
    idle = f"{_NO_EFFECT}|{stage.idle_keys}"
    values = dict(_leaves(settings, f"{idle}|{_REPLACED}"))
    if stage is TRAINING:
        values |= _test_settings_in_training(row, settings)
    # An option is applied after the recipe, so it can differ from the same value in the config.
    options = dict(_leaves(row.cfg_options, idle))
    texts = {key: value for key, value in values.items() if isinstance(value, str)}
    imports = [text for key, text in texts.items() if key.startswith("custom_imports.imports")]
    # mmengine also takes a class by its import path, and imports a scope's registries from SCOPE.registry.
    paths = [text for key, text in texts.items() if key.endswith("type") and re.fullmatch(r"(\w+\.)+\w+", text)]
    scopes = [text for key, text in texts.items() if key.endswith(("default_scope", "_scope_"))]
    imports += [f"{name.partition('.')[0]}.registry" for name in (*paths, *scopes)]
    # mmcv calls our kernels, so no reference leads to them.
    kernels = [file.removesuffix(".py").replace("/", ".") for file in ours if file.startswith("msyolo/kernels/")]
    entries = [*(f"msyolo.benchmark.jobs.{job}" for job in stage.jobs), *kernels, *paths]
    code = code_digest(ours, entries, texts.values(), [*imports, *paths], stage.idle_code)
    return digest([values, options, row.imgsz, code])


def jobs_digest(stage: Stage, ours: Mapping[str, bytes], *jobs: Callable[..., Any]) -> str:
    """Of our code that the jobs of a row with no config reach."""
    return code_digest(ours, [f"{job.__module__}.{job.__name__}" for job in jobs], (), (), stage.idle_code)


def _test_settings_in_training(row: Row, settings: dict[str, Any]) -> dict[str, Any]:
    read = [r"model\.test_cfg\.vote\b"]  # a checkpoint that records voting is tested with it
    if not row.imgsz:  # the checkpoint records the test size, and is then tested at it
        read.append(r"test_dataloader\..*\.(size|scale)\b")
    if "rpn_proposal" not in (settings["model"].get("train_cfg") or {}):  # MMDetection then trains on the test's
        read.append(r"model\.test_cfg\.rpn\b")
    return {key: value for key, value in _leaves(settings, _NO_EFFECT) if any(re.match(each, key) for each in read)}


def _leaves(node: Any, idle: str, path: str = "") -> Iterator[tuple[str, Any]]:
    """The values in a tree under their dotted keys, without idle hooks and what lies under the keys `idle`."""
    if re.match(rf"({idle})\.", path) or _is_idle_hook(node):
        return
    if isinstance(node, list | tuple):
        if node and all(map(_is_idle_hook, node)):
            return
        node = dict(enumerate(each for each in node if not _is_idle_hook(each))) or []
    if isinstance(node, Mapping) and node:
        for key, child in node.items():
            yield from _leaves(child, idle, f"{path}{key}.")
    elif path:
        yield path.removesuffix("."), node


def _is_idle_hook(node: Any) -> bool:
    return isinstance(node, Mapping) and kind(node) in _IDLE_HOOKS
