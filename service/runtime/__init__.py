"""Keeps an engine running: the process, reconnecting, and the daemon's main loop."""
