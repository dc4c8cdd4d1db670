"""New tensors, and the ways in from and out to other libraries."""
