"""The parts of tools/gpu_check.py and tools/gpu_wheels.py. They import nothing that a bare node may lack."""
