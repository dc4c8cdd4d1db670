"""Ops that combine, search or order the cells along axes."""
