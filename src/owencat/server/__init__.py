"""The live test: its database, its HTTP API and its pages."""
