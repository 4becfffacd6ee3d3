"""How runs are launched, executed and recovered."""
