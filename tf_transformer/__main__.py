"""`python -m tf_transformer` is the `tf-transformer` command."""

import sys

from tf_transformer.cli.main import main

if __name__ == "__main__":
    sys.exit(main())
