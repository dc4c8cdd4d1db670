"""The CPU compiler: from a part of a recorded program to vectorised, threaded machine code."""
