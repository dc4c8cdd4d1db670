"""Writing LLVM IR, and running it. Only `engine.py` imports llvmlite."""
