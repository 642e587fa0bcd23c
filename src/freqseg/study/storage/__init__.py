"""The SQLite schema, connections and transactions, and every SQL statement."""
