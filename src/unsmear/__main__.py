"""`python -m unsmear`."""

import sys

from unsmear.cli.main import main

sys.exit(main())
