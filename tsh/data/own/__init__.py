"""People's own CSV files and arrays."""
