import sys

from jaxcoevo.cli import main

sys.exit(main())
