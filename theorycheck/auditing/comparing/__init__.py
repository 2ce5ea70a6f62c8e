"""Which of several models is better, and whether their effects are real, from held-out rows."""
