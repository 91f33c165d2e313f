"""Checks of a whole PyTorch model: `compare`, `record` and `watch`.

All modules here but `interface` import PyTorch, and are themselves imported only once one of those is called.
"""
