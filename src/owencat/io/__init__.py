"""Reading and writing tables: banks, responses, designs and results."""
