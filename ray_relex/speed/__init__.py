"""`relex benchmark`: our speed beside that of other ways to do the same work."""
