load_from:
  - python_module:
      module_name: mmd3_assets.definitions
      location_name: mmd3
