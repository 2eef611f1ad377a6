"""Package msyolo so that pip installs the mmcv hook and mim finds the tools and configs."""

import re
from pathlib import Path

from setuptools import find_packages, setup
from setuptools.command.build_py import build_py


class BuildPy(build_py):
    """Add the ``.pth`` file to every install, and the tools, configs and model index to a wheel."""

    def run(self) -> None:
        super().run()
        if self.editable_mode:
            # An editable build discards build_lib; only what lies in install_lib reaches site-packages.
            self.copy_file("projects/msyolo.pth", self.get_finalized_command("install").install_lib)
            return
        self.copy_file("projects/msyolo.pth", self.build_lib)
        # mim takes the first folder in the sorted RECORD as the package's root. "_msyolo" comes first as long
        # as there is no console script ("../") and no top-level module ("__pycache__/").
        for source in [*Path("tools").rglob("*.py"), *Path("configs").rglob("*.py"), Path("model-index.yml")]:
            target = Path(self.build_lib, "_msyolo", ".mim", source)
            self.mkpath(str(target.parent))
            self.copy_file(str(source), str(target))


setup(
    name="msyolo",
    version=re.findall(r'__version__ = "(.+)"', Path("projects/msyolo/__init__.py").read_text())[0],
    description="Wavelet detectors for small, rotated objects, as an MMRotate extension",
    license="Apache-2.0",
    python_requires=">=3.14",
    package_dir={"": "projects"},
    packages=find_packages("projects"),
    package_data={"msyolo.weights": ["*.pth", "README.md"]},
    cmdclass={"build_py": BuildPy},
    install_requires=[
        "torch>=2.11,<3",
        "torchvision>=0.26,<1",
        "onedl-mmengine>=0.10.12,<0.11",
        "onedl-mmcv>=2.3.6,<2.4",
        "onedl-mmdetection>=3.5.1,<3.6",
        "onedl-mmrotate>=1.2.1,<1.3",
        "affine>=2.4",
        "filelock>=3.13",
        "huggingface_hub>=0.30",
        "Jinja2>=3.1",
        "lxml>=6",
        "matplotlib>=3.8",
        "numpy>=1.26,<3",
        "onnx>=1.17",
        "onnxruntime>=1.20",
        "openvino>=2026,<2027",  # 2027 drops the mark that keeps box geometry in float32
        "Pillow>=11",
        "platformdirs>=4",
        "psutil>=5.9; sys_platform == 'win32'",
        "pyogrio>=0.10",
        "pyproj>=3.6",
        "PyWavelets>=1.6",
        "PyYAML>=6",
        "rasterio>=1.4",
        "safetensors>=0.4",
        "scipy>=1.11",
        "shapely>=2",
        "tabulate>=0.9",
        "timm>=1.0.20",
        "tqdm>=4.66",
        # What onedl-mim needs. It is installed apart, with --no-deps: it pins a pandas with no build for this Python.
        *("click>=8.3", "colorama", "model-index", "pandas", "requests", "rich", "setuptools>=80"),
    ],
    extras_require={
        "dev": [
            "build",
            "import-linter>=2.1",
            "markdown-it-py",
            "mypy",
            "pycocotools",
            "pytest>=8",
            "ruff",
            "tensorboard",
            "tifffile",
            "types-PyYAML",
            "types-tabulate",
            "types-tqdm",
        ],
        "peer": ["ultralytics>=8.4,<9"],
    },
)
