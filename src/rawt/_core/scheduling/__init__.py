"""How work is cut into tiles, parts and blocks, and who runs them."""
