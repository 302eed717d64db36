"""How much the prior mattered: contamination bounds, conflict with the data, and a prior's weight."""
