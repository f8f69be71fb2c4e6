"""Cubic smoothing splines and their relatives."""
