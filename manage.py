#!/usr/bin/env python
"""Django's command line, on the same database as the `deck` command."""

import os
import sys

from deck.cli.manage import manage

if __name__ == "__main__":
    os.environ.setdefault("DJANGO_SETTINGS_MODULE", "deck.settings")
    manage(sys.argv[1:])
