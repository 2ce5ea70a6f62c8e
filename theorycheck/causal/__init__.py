"""From observed rows to treatments, overlap, weights and the average curve."""
