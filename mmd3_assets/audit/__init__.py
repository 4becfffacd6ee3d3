"""Audits of a team's own decisions by slice, and the reviews that they rest on."""
