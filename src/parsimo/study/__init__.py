"""Ask and tell, the budget, scheduling and resume."""
