"""What `webfetch` does: addresses, the way to a page, and its content."""
