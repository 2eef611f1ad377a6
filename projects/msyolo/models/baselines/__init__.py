"""The parts of other detectors that MMRotate lacks."""
