"""What the paper's experiments share: the methods, their budget and tuning, and the options."""
