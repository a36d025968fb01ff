import sys

from raybench.cli import main

sys.exit(main())
