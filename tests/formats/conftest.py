import pytest
from PIL import Image


@pytest.fixture
def folder(tmp_path):
    """Lays out a dataset from {path: text or bytes}. None stands for a 200 x 100 image."""

    def make(files):
        for name, content in files.items():
            path = tmp_path / name
            path.parent.mkdir(parents=True, exist_ok=True)
            if content is None:
                Image.new("RGB", (200, 100)).save(path)
            else:
                path.write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path

    return make
