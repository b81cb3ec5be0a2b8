"""From responses to a bank: estimation, fit and linking."""
