"""Baselines and time-series language models."""
