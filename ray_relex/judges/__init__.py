"""Judges: models that read a sentence and say whether it states something."""
