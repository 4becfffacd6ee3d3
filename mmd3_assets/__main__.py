"""`python -m mmd3_assets` is the mmd3 command."""

from mmd3_assets.cli.main import main

main()
