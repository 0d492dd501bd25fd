"""Resource profiling: samples what containers use, and recommends their requests."""
