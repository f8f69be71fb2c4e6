"""Filters that need no notion of time: Hanning, running medians and 3R."""
