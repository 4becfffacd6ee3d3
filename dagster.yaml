# For a plain `dagster dev` in this folder: it opens the same instance as the default home, and so
# shows the command line's runs. `mmd3 ui` does not read this file.
storage:
  sqlite:
    base_dir: .mmd3/dagster
telemetry:
  enabled: false
nux:
  enabled: false
concurrency:
  pools:
    granularity: op
    default_limit: 1
