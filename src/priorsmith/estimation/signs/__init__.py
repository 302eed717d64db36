"""What keeps a call of sign honest where the model fails."""
