"""From text to probabilities: tokens, the encoder, heads and the stored model."""
