"""How far a law is from independence: exact values, and estimates from a sample."""
