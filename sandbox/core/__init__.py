"""What the rest of the sandbox builds on: its addresses and folders, its cache, Go builds and OCI images."""
