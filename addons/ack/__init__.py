"""Checklists for the two migrations to ack-koordinator on Alibaba Cloud's Kubernetes service (ACK)."""
