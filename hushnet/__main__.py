import sys

from hushnet.cli import main

sys.exit(main())
