"""The server that gives live tests: its database, its HTTP API and its pages."""
