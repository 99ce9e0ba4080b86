"""Segment, then reason: a network labels the signal, and the solver answers from the timeline."""
