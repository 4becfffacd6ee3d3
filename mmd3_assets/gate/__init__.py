"""The release gate: verdicts under a policy, and sign-offs."""
