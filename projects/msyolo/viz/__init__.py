"""Pictures: boxes, charts and contact sheets."""
