"""Results in sentences, and numbers as people read them."""
