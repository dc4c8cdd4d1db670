"""The tracing backend, on which an op adds nodes to a program in place of computing."""
