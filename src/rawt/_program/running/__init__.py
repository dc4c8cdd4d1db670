"""Running a program on bare arrays."""
