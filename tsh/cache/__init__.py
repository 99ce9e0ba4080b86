"""The store of expensive work, and its keys. It knows nothing of runs."""
