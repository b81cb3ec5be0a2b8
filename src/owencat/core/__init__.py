"""Banks, designs, attempts and results."""
