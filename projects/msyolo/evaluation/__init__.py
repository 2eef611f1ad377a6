"""The registered metric, and the files that testing writes and reads."""
