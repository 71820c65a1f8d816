"""What any notebook calls: rules, the run, records, tables and general plots."""
