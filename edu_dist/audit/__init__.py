"""Finding where a model breaks character: facts, probes, the interview, guards and the report."""
