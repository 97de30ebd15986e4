"""Users' models: loading their files, and hashing their source."""
