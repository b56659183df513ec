"""Training on DeepSpeed. `run.train` is the way in; `loop.py` is the loop, and `step.py` one step of it."""
