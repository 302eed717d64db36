"""The likelihood's own parameters: the variances' prior, and an inflation of the errors."""
