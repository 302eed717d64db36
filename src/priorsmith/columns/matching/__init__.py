"""Which column plays each role, by the names that people and programs use."""
