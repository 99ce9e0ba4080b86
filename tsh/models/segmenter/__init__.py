"""Segment, then reason: a network labels the signal, and a reader answers from the timeline."""
