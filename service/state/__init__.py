"""What outlives a crash or a connection: the journal, snapshots, and outputs that the broker does not have yet."""
