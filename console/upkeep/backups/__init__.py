"""`raydeck backup` and `raydeck restore`, and the file format between them."""
