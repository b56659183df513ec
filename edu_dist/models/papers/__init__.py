"""The models of the two papers, their baselines, and the referee."""
