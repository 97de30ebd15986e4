"""Published data sets by name: where their files are, how to check them, and how to read them."""
