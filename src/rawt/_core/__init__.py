"""What every op stands on: the tensor, its operands, the op and kernel objects, the settings."""
