"""The worker of `secant check task.py answer.py`, for tasks and answers as KernelBench lays them out.

These modules import PyTorch.
"""
