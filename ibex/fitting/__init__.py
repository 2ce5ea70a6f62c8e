"""What fitting any method takes: checked settings, folds, a choice of candidates."""
