"""What all HTML pages share: rendering, the sidebar, pagination, status badges and the admin's base classes."""
