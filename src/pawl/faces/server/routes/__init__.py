"""The routes, by subject. Each function's docstring is its summary in the OpenAPI document."""
