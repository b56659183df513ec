"""`python -m edu_dist` is `edu-dist`."""

from edu_dist.cli import main

raise SystemExit(main())
