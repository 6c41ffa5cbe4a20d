"""The sources that `fetch` reads."""
