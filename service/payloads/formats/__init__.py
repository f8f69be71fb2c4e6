"""One parser a format. Each gives samples, and none decides what is smoothed."""
