"""`python -m elastisim_py` is the command `elastisim`."""

import sys

from elastisim_py.cli import main

sys.exit(main())
