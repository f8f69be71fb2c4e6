"""The core: messages and the time in, publications out. It owns no socket and no clock."""
