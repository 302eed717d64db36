"""The library's front: users' data in, results out. The command line makes the same calls."""
