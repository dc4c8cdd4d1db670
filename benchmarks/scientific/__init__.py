"""The scientific ops, each against SciPy, NumPy or PyTorch."""
