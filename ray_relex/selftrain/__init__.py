"""The self-training loop: teachers, rounds, model selection and search trials."""
