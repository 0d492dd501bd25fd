"""`raydeck up`, `serve` and `prepare`: starting, supervising and stopping the console's processes."""
