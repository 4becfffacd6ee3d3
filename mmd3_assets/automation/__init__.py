"""What runs by itself: watches, the choice of what to refresh, and alerts."""
