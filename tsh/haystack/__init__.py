"""Backgrounds, needles and the recipes that join them."""
