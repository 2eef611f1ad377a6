"""The trained weights that ship with the package. The README.md beside them is their model card."""

from pathlib import Path

SHIPPED = {path.stem: path for path in sorted(Path(__file__).parent.glob("*.pth"))}


def locate(checkpoint: str | Path) -> Path:
    """The file that a user means by a path, or by the name of shipped weights. A file of that name comes first."""
    path = Path(checkpoint)
    return path if path.is_file() else SHIPPED.get(str(checkpoint), path)
