"""HTTP and SSE once, and one adapter for each protocol."""
