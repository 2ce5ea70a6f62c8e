"""Laws whose divergences can be computed, for the search to choose among."""
