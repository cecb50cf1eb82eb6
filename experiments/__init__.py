"""Experiment recipes, the runner that executes them locally or on SLURM, and reports on their results."""
