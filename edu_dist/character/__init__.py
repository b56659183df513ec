"""A character as data: its facts, the probes on them, and questions that are made by rule. No model is called here."""
