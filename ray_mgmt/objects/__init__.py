"""A Ray object as one user sees it, with the lookup, page frame and permission checks that every feature shares."""
