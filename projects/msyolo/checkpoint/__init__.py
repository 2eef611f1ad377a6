"""Reading, vetting, building and converting checkpoints."""
