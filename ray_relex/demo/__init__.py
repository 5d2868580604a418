"""The demo: a model-written sample corpus, and a run on it."""
