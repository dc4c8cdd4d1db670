"""What wraps a function or a namespace: `portable`, `fuse` and the pinned namespaces."""
