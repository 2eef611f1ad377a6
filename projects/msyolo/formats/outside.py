"""Keeping what tools write out of a dataset."""

from pathlib import Path

from msyolo.errors import UserError


def lies_in(path: Path, *folders: Path) -> bool:
    place = path.resolve()
    return any(place.is_relative_to(folder.resolve()) for folder in folders)


def check_outside(path: Path, *folders: Path) -> None:
    """Refuse to write to `path` in a dataset's `folders`."""
    if lies_in(path, *folders):
        raise UserError(
            f"{path} lies in the dataset, where new files could replace its images or be taken for them. "
            "Choose another place."
        )
