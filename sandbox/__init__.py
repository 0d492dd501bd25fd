"""The sandbox: a real two-node Kubernetes cluster on this machine, made of Linux namespaces, with its own images."""
