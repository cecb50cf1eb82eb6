"""Execute the stages of a recipe.

library.sh converts a recipe to a list of stages, and recipe.py derives their dependencies from their files. local.py
runs them on this machine. slurm.py submits them as the jobs that tasks.py plans and queued.py tracks. Each job starts
job.py through job.sh. Both local.py and job.py call execute.py.
"""
