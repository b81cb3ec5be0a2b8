"""Ways to run the step faster: caches, lanes and vectors. None of them changes a result."""
