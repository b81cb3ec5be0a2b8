"""From responses to a bank: estimation and linking."""
