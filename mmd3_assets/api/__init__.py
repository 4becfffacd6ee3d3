"""What the commands do, as functions for a script or a notebook."""

from mmd3_assets.process.environment import quieten_libraries

quieten_libraries()
