"""The functions that `import ganline` exposes. Importing these modules loads no framework."""
