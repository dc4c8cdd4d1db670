"""Recorded programs: their form, the tracing backend that makes them, and how they run."""
