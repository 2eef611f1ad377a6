"""Pointing a config at data, sizes and schedules."""
