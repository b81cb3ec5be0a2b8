"""`python -m owencat`."""

from owencat.cli.main import main

raise SystemExit(main())
