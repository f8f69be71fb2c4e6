"""People's exports in, smoothed tables out."""
