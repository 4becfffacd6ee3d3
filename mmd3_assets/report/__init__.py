"""Results for people: self-contained HTML pages, terminal tables and small charts."""
