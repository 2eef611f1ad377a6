"""Children of mmengine's root registries. A config reaches them as ``type='msyolo.Name'``, with no import."""

import inspect
from annotationlib import Format
from collections.abc import Callable
from typing import Any

from mmengine import registry as root
from mmengine.registry import Registry


def _child(parent: Registry, location: str) -> Registry:
    return Registry(parent.name, parent=parent, scope="msyolo", locations=[f"msyolo.{location}"])


MODELS = _child(root.MODELS, "models")
TASK_UTILS = _child(root.TASK_UTILS, "models")
WEIGHT_INITIALIZERS = _child(root.WEIGHT_INITIALIZERS, "models")
DATASETS = _child(root.DATASETS, "datasets")
TRANSFORMS = _child(root.TRANSFORMS, "datasets")
METRICS = _child(root.METRICS, "evaluation.metric")
HOOKS = _child(root.HOOKS, "engine")
LOOPS = _child(root.LOOPS, "engine")
OPTIMIZERS = _child(root.OPTIMIZERS, "engine")
OPTIM_WRAPPERS = _child(root.OPTIM_WRAPPERS, "engine")
PARAM_SCHEDULERS = _child(root.PARAM_SCHEDULERS, "engine")


def signature_of(registered: Callable[..., Any]) -> inspect.Signature:
    """Its annotations stay unread, since a user's may name what only a type checker imports."""
    return inspect.signature(registered, annotation_format=Format.STRING)
