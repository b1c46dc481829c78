"""`python -m tissuebench.bench` is the `tissuebench` command."""

from .commands.main import main

raise SystemExit(main())
