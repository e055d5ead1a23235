"""Looking after what is stored: the audit record, backups, and deleting by age."""
