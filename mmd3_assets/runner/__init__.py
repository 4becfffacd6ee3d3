"""What the command line, Python and the UI's form do, without their arguments or output."""
