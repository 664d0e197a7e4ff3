"""The loop, the processor, the call scheduler, cleanup and compaction."""
