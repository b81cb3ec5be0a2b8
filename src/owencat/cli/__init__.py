"""The command line. Each command parses its arguments, calls the library and shows the result."""
