"""What the operators share: dispatch, compiling, threads and arithmetic."""
