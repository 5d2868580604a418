"""Cached stages: reading, labelling, fine-tuning and writing, with the run folder that holds them."""
