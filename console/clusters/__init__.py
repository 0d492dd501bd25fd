"""The `Cluster` model, its credentials, and the Kubernetes permissions that they need."""
