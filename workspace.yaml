# Loads the project named by LIFTGATE_PROJECT, else the current folder.
load_from:
  - python_module:
      module_name: liftgate.orchestration.location
      location_name: liftgate
