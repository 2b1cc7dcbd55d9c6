"""What a schema says, and what follows from it."""
