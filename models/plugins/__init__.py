"""Users' models: loading their files, hashing them, and sending them to workers."""
