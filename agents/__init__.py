"""What an agent knows: estimators, update rules, triggers, its copies and its process."""
