"""Wavelet detectors for small, rotated objects, as an MMRotate extension."""

__version__ = "0.1.0"
