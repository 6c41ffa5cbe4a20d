"""The browser interface, built on Gradio over the public API. See docs/explorer.md."""
