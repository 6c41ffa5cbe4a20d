"""Speed and memory, measured as docs/performance.md describes."""
