"""Who may see and change what: logins, roles and API tokens."""
