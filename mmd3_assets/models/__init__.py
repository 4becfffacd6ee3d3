"""Local, hosted and embedding models behind one protocol."""

import os

# oneDNN and torch keep a kernel for each shape of product, and almost every pass has new shapes.
# They read these limits at their first product, which any model may make.
for _variable in ("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "LRU_CACHE_CAPACITY"):
    os.environ.setdefault(_variable, "32")
