"""A person's own report: one printable page, in words that the person understands."""
