"""What a person is asked, and how their answer is marked."""
