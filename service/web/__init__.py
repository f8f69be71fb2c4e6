"""Metrics, health, the API and the page. Nothing here changes the daemon."""
