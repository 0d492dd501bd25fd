"""Nodes' CPU and memory usage now and over time, and the record of evictions."""
