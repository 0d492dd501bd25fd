"""What all pages and API routes share: rendering, forms, errors, filters and live updates."""
