"""An upper confidence limit on the counterfactual error, from held-out rows alone."""
