"""The checks of `raydeck doctor`."""
