"""Dependence between z and t, estimated from a sample."""
