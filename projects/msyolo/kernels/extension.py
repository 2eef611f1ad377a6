"""The stand-in for ``mmcv._ext``, the module through which mmcv reaches every kernel."""

import importlib
import importlib.abc
import importlib.util
import re
from collections.abc import Callable
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

from msyolo.errors import UserError

# Kernel name -> the module here that defines it. They are imported at the first call, so that importing mmcv
# does not also import torchvision.
SUPPLIED = {
    "active_rotated_filter_backward": "rotated_filter",
    "active_rotated_filter_forward": "rotated_filter",
    "box_iou_quadri": "overlap",
    "box_iou_rotated": "overlap",
    "chamfer_distance_backward": "point_sets",
    "chamfer_distance_forward": "point_sets",
    "convex_giou": "point_sets",
    "convex_iou": "point_sets",
    "deform_conv_backward_input": "deform_conv",
    "deform_conv_backward_parameters": "deform_conv",
    "deform_conv_forward": "deform_conv",
    "diff_iou_rotated_sort_vertices_forward": "overlap",
    "min_area_polygons": "point_sets",
    "modulated_deform_conv_backward": "deform_conv",
    "modulated_deform_conv_forward": "deform_conv",
    "nms": "suppression",
    "nms_quadri": "suppression",
    "nms_rotated": "suppression",
    "points_in_polygons_forward": "point_sets",
    "riroi_align_rotated_backward": "roi_align",
    "riroi_align_rotated_forward": "roi_align",
    "roi_align_backward": "roi_align",
    "roi_align_forward": "roi_align",
    "roi_align_rotated_backward": "roi_align",
    "roi_align_rotated_forward": "roi_align",
    "rotated_feature_align_backward": "feature_align",
    "rotated_feature_align_forward": "feature_align",
    "sigmoid_focal_loss_backward": "focal_loss",
    "sigmoid_focal_loss_forward": "focal_loss",
}

# A compiled mmcv cannot be asked which devices and precisions a kernel has. It says one of these when it is called.
NO_SUCH_KERNEL = re.compile(
    r"implementation for device .* not found|not compiled with GPU support|not implemented for '|expected scalar type",
    re.I,
)


class Extension(ModuleType):
    """A module with every kernel name, since mmcv checks at import that they all exist."""

    def __init__(self, name: str, compiled: ModuleType | None) -> None:
        super().__init__(name)
        self._compiled = compiled

    def __getattr__(self, name: str) -> Callable[..., Any]:
        # pickle, inspect and warnings probe every loaded module for attributes such as __file__.
        if name.startswith("_"):
            raise AttributeError(name)
        compiled_kernel = getattr(self._compiled, name, None)
        if name in ("get_compiler_version", "get_compiling_cuda_version"):  # `collect_env` asks these
            return compiled_kernel or (lambda: "n/a")

        def kernel(*args: Any, **kwargs: Any) -> Any:
            if compiled_kernel is not None:
                try:
                    return _call_contiguous(compiled_kernel, args, kwargs)
                except RuntimeError as error:
                    if not NO_SUCH_KERNEL.search(str(error)):
                        raise
            if name not in SUPPLIED:
                raise UserError(
                    f"This needs the mmcv kernel '{name}', which the installed mmcv lacks for this input and "
                    "msyolo does not supply (docs/install.md lists those it does). Install a build of onedl-mmcv "
                    "compiled for your torch version and device, or choose a model that does not use this kernel."
                )
            return getattr(importlib.import_module(f"msyolo.kernels.{SUPPLIED[name]}"), name)(*args, **kwargs)

        return kernel


def _call_contiguous(kernel: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """Call a compiled kernel on contiguous copies, since it misreads channels-last tensors without a word."""
    packed = [arg.contiguous() if hasattr(arg, "contiguous") else arg for arg in args]
    result = kernel(*packed, **kwargs)
    for arg, copy in zip(args, packed, strict=True):
        # Any but a broadcast tensor may be an output. Through `data`, autograd does not take an input as modified.
        if copy is not arg and 0 not in arg.stride():
            arg.data.copy_(copy)
    return result


class ExtensionLoader(importlib.abc.Loader):
    """Loads ``Extension``, around mmcv's own compiled module if ``compiled`` locates one."""

    def __init__(self, compiled: ModuleSpec | None) -> None:
        self.compiled = compiled

    def create_module(self, spec: ModuleSpec) -> ModuleType:
        # A C extension may put itself in sys.modules as it loads. Loading it here, before the import system
        # registers our module under the same name, lets ours win.
        module = None
        if self.compiled is not None and self.compiled.loader is not None:
            module = importlib.util.module_from_spec(self.compiled)
            self.compiled.loader.exec_module(module)
        return Extension(spec.name, module)

    def exec_module(self, module: ModuleType) -> None:
        """Do nothing: ``Extension`` resolves each kernel on demand."""
