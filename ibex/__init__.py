"""The IBEX dose-response model."""
