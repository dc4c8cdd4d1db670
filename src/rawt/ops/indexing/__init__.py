"""Reading and writing by keys and index arrays."""
