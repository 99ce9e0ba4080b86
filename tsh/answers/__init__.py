"""Writing, reading and scoring answers."""
