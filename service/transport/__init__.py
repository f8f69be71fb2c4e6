"""Connections to MQTT brokers. Only `settings` is light to import; `client.connect` opens a connection."""
