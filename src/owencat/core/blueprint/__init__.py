"""Full blueprints: constraints on the whole test, kept by shadow tests (van der Linden 2005)."""
