"""A shell in a Ray pod, in the browser."""
