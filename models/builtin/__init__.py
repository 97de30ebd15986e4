"""The built-in forecasters, a file for each."""
