"""Chat models, through Inspect. They are given problems and nothing else."""
