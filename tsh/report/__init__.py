"""Runs: their settings, notebooks, figures and PDF."""
