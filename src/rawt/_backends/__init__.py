"""A folder for each library, loaded on first use: its repairs, its kernels and its programs."""
