"""Models that read a reply against a fact, and the checking and reranking of replies by them."""
