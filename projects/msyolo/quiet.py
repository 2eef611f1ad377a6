"""OpenMMLab prints and warns about optional packages as it is imported."""

import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout


@contextmanager
def quietly() -> Iterator[None]:
    with redirect_stdout(io.StringIO()), warnings.catch_warnings(action="ignore"):
        yield


@quietly()
def import_openmmlab() -> None:
    import mmdet.datasets  # noqa: F401
    import mmrotate.datasets  # noqa: F401
