"""What a booster minimises."""
