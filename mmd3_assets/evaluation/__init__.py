"""An evaluation from the choice of models to the report, for `mmd3 run` and for the UI's form."""
