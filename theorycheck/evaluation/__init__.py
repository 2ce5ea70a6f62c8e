"""What the two main studies call, open to users' own bounds, scenarios and estimators."""
