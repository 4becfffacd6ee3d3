import os

# These tests start servers, so only `make cluster-test` collects them.
collect_ignore_glob = [] if os.environ.get("MMD3_SERVERS") else ["test_*.py"]
