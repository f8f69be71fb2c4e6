"""Simulated sensors, and a terminal that shows them raw and smoothed."""
