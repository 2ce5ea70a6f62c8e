"""The words and figures of the longer reports. Each reads a cube and nothing else."""
