"""Questions about a persona's own facts, made by rule: to train on, and to measure consistency with."""
