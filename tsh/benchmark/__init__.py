"""Generating, storing and evaluating on a benchmark."""
