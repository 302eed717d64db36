"""From the numbers in a table to effects and their standard errors."""
