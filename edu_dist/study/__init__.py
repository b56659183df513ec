"""Studies: variants over seeds, with their tables and figures. `shipped/` has the papers'."""
