"""Each command is the function of its name. Its docstring is its help."""
