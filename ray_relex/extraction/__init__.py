"""From documents to entities, pairs and facts, and from a fact table to distant labels."""
