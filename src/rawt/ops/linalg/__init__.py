"""Products, factorisations, norms and Fourier transforms."""
