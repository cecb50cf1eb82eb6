"""Files, logging, signals, threads and the processor."""
