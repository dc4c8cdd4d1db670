"""What other libraries ask of a tensor: their protocols, compilers and containers."""
