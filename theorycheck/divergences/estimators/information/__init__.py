"""Mutual information, as the best of several views that can each only lose some of it."""
