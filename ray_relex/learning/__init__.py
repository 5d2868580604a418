"""Losses, methods, the closed-form teacher, the training loop and metrics."""
