"""The optimiser, its schedule, and mixed precision."""
