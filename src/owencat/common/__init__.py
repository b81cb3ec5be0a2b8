"""What every layer uses: errors, options, array types and tables to show."""
