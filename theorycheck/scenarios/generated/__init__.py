"""Whole problems that nobody wrote by hand: drawn at random, or learnt from a real table."""
