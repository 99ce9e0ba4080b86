"""Flamingo and ITFormer around a language model, and their anchoring."""
