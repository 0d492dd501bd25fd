"""Clients for the Kubernetes API and Helm, and helpers for reading Kubernetes objects. Nothing here uses Django."""
