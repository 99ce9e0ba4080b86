"""Recordings: read once, stored as a cohort."""
