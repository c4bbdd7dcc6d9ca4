import sys

from oblivia.cli import main

sys.exit(main())
