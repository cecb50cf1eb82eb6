"""Reading, writing, encoding and batching sentences."""
