"""Local, hosted and embedding models behind one protocol."""
