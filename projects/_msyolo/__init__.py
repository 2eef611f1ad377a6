"""Start-up hook: answer imports of ``mmcv._ext`` with ``msyolo.kernels``.

``msyolo.pth`` imports this in every interpreter, spawned workers included, so it must load nothing heavy.
It is a package, not a module, so that its byte code stays inside ``_msyolo/`` (see ``setup.py``).
"""

import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec, PathFinder


class KernelFinder:
    """A ``sys.meta_path`` entry that claims ``mmcv._ext`` and nothing else."""

    def find_spec(self, name: str, path: Sequence[str] | None, target: object = None) -> ModuleSpec | None:
        if name != "mmcv._ext":
            return None
        from msyolo.kernels.extension import ExtensionLoader

        return ModuleSpec(name, ExtensionLoader(PathFinder.find_spec(name, path)))


# In front of the standard finders, because a compiled mmcv also lacks kernels for some devices.
sys.meta_path.insert(0, KernelFinder())
