"""Transformer layers on packed tokens: hidden states are `(real tokens, width)` everywhere outside `attend`."""
