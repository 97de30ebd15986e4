"""File formats, each opened by one library call."""
