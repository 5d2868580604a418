"""The settings tree, loading it, and search spaces."""
