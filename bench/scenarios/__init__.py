"""Each scenario takes the rig and yields rows."""
