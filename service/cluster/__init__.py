"""Workers that share the partitions of a NATS JetStream stream, which stands in for the journal and the disk."""
