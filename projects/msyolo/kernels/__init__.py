"""What the installed mmcv lacks. This is the only code that touches mmcv's internals."""
