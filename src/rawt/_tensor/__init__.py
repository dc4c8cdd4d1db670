"""RawTensor's methods, its writes and its protocols."""
