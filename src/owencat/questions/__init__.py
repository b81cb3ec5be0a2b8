"""What a person is asked and how it is marked, in the terminal and on the server alike."""
