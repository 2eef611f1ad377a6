"""Looking into a model: what it sees, what it costs, and whether it learns."""
