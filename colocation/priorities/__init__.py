"""The priority classes that each namespace's developers are allowed to use."""
