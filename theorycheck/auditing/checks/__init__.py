"""The conditions of the bounds, one check to a file."""
