"""From what the user names to sources, and from their chunks to the methods' arrays."""
